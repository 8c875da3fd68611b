#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/fd.h"
#include "config/sandbox_options.h"
#include "sandbox/jail/jail.h"

namespace stitch {

using Environment = std::map<std::string, std::string>;

/// Those of the named variables that our own environment sets.
Environment inherited(const std::vector<std::string>& names);

/// What the warm Python found around itself.
struct Installation {
  std::vector<std::string> folders;  ///< Of Python and its packages.
  std::string cuda_home;             ///< Empty without a CUDA toolkit.
  std::string versions;              ///< Of Python and PyTorch.
  std::string torch_headers;         ///< Their folder.
  std::string python_header;         ///< Where Python.h should be.
  std::string cpp_standard;          ///< What PyTorch builds extensions with, such as "c++17".
  std::string torch_cuda;            ///< The CUDA version that PyTorch was built for; empty if none.
  std::string torch_release;         ///< Such as "2.11".
};

/// A Python with PyTorch imported, from which every contained process is forked. It knows no task, no
/// candidate and none of our environment, and it ends, with all its children, when we do.
class WarmPython {
 public:
  /// Throws UserError if the containment that is asked for is not to be had.
  explicit WarmPython(Containment containment);
  ~WarmPython() { stop(); }

  const Installation& installation() const { return installation_; }
  bool namespaces() const { return namespaces_; }
  bool landlock() const { return landlock_; }
  /// What would make namespaces work, if they were wanted and do not.
  const std::string& namespaces_remedy() const { return namespaces_remedy_; }

  /// Forks a child, first starting again if the warm Python has died. python/stitch/runner/forks.py
  /// describes `launch` and the descriptors.
  void fork(const Json& launch, const std::vector<int>& descriptors);

 private:
  Json start();
  void stop();
  std::optional<Json> receive();
  bool request(const Json& launch, const std::vector<int>& descriptors);

  bool namespaces_;
  bool landlock_;
  std::string namespaces_remedy_;
  Installation installation_;
  std::mutex mutex_;
  Fd control_;
  pid_t pid_ = -1;
};

}  // namespace stitch
