#pragma once

#include <unordered_map>

#include "common/files.h"
#include "sandbox/build/cpp_source.h"

namespace stitch {

/// The names in PyTorch's real headers, as src/sandbox/build/stand_ins/list_names.py found them.
class RealNames {
 public:
  /// A set of headers, with one bit for each and for each compiler that reads it.
  using Headers = unsigned;
  struct Use {
    Headers anywhere = 0;
    Headers global = 0;  ///< Outside any namespace, or as a macro.
    Headers macro = 0;   ///< As a macro that the header's stand-in does not define.
  };

  explicit RealNames(const fs::path& file);

  /// The version and commit of the PyTorch that they come from.
  const std::string& torch_version() const { return torch_version_; }
  /// None if it has no stand-in.
  Headers header(const std::string& name) const;
  Headers included_by(const CppSource& source) const;
  Use use(const std::string& name) const;

 private:
  std::string torch_version_;
  std::unordered_map<std::string, Headers> headers_;
  std::unordered_map<std::string, Use> uses_;
};

}  // namespace stitch
