#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace stitch {

/// Numbers for Prometheus. A name that ends in _total is a counter, and any other a gauge.
/// Any number of threads may call it.
class Metrics {
 public:
  /// Values come from our own code and are not escaped.
  using Labels = std::map<std::string, std::string>;

  void add(const std::string& name, int64_t amount, const Labels& labels = {});
  void set(const std::string& name, int64_t value);

  /// In Prometheus's text format, with stitch_ before each name.
  std::string text() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::map<Labels, int64_t>> values_;
};

}  // namespace stitch
