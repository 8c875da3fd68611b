#pragma once

#include "sandbox/build/real_names.h"
#include "sandbox/jail/warm_python.h"

namespace stitch {

/// The folder, beside the programs, of the stand-ins for PyTorch's headers and of their library.
fs::path runtime_folder();

/// Decides which builds may try the stand-ins.
class StandIns {
 public:
  /// A build with the stand-ins, and the source of each of its units.
  struct Plan {
    BuildRequest request;
    std::vector<CppSource> sources;
  };

  /// Throws UserError if they are incomplete, or were built for another version of PyTorch.
  explicit StandIns(const Installation& installation);

  /// Changes with any of their files.
  const std::string& version() const { return version_; }
  const RealNames& real_names() const { return names_; }

  /// Nothing if it includes no header of PyTorch, or if it might build here and not with the real headers.
  /// A name that the stand-ins merely lack is left for the compiler to find.
  std::optional<Plan> plan(const BuildRequest& request) const;

 private:
  /// What needs the real headers; empty if nothing does.
  std::string obstacle(const CppSource& source) const;
  std::string obstacle(const std::vector<std::string>& flags) const;
  bool is_torch_folder(const std::string& flag) const;

  fs::path folder_;
  fs::path torch_headers_;
  RealNames names_;
  std::string cpp_standard_;
  std::string version_;
};

}  // namespace stitch
