#include "reward/service/metrics.h"

#include "common/text.h"

namespace stitch {

void Metrics::add(const std::string& name, int64_t amount, const Labels& labels) {
  const std::lock_guard lock(mutex_);
  values_[name][labels] += amount;
}

void Metrics::set(const std::string& name, int64_t value) {
  const std::lock_guard lock(mutex_);
  values_[name][{}] = value;
}

std::string Metrics::text() const {
  const std::lock_guard lock(mutex_);
  std::string text;
  for (const auto& [name, series] : values_) {
    text += cat("# TYPE stitch_", name, name.ends_with("_total") ? " counter\n" : " gauge\n");
    for (const auto& [labels, value] : series) {
      std::vector<std::string> pairs;
      pairs.reserve(labels.size());
      for (const auto& [key, label] : labels) pairs.push_back(cat(key, "=\"", label, "\""));
      text += cat("stitch_", name, pairs.empty() ? "" : cat("{", join(pairs, ","), "}"), " ", value, "\n");
    }
  }
  return text;
}

}  // namespace stitch
