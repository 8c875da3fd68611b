#pragma once

#include <mutex>

#include "config/config.h"
#include "sandbox/job.h"
#include "sandbox/verdict.h"

namespace stitch {

/// What the sandbox has said so far in a batch, kept in the cache's folder, so that the same command goes on
/// after an interruption. Any number of threads may use it.
class RunJournal {
 public:
  /// Reads what an unfinished batch for this output has left under the same settings.
  RunJournal(const Config& config, const SandboxInfo& sandbox, const fs::path& output);

  size_t size() const { return earlier_.size(); }
  std::optional<Verdict> find(const Job& job) const;
  /// Leaves out a fault of ours.
  void add(const Job& job, const Verdict& verdict);
  /// The next batch measures anew.
  void finish();

 private:
  fs::path path_;
  std::map<std::string, Verdict> earlier_;
  std::mutex mutex_;
  std::optional<OutputFile> file_;
};

}  // namespace stitch
