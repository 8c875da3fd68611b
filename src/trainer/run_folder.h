#pragma once

#include <optional>

#include "common/json.h"
#include "config/config.h"

namespace stitch {

/// The files of a run. One process at a time writes them: rank 0 of the job that holds the lock.
class RunFolder {
 public:
  /// Takes the folder for `command`, and cuts the logs back to the last checkpoint. Throws UserError if
  /// another job has it, or if it holds a run that this configuration would not continue.
  RunFolder(const Config& config, std::string command);

  /// The newest whole checkpoint when the folder was taken.
  const std::optional<fs::path>& resumed_from() const { return resumed_from_; }

  void log(const Json& metrics, const std::string& sample_rows);

  /// `write` fills the checkpoint's folder. The marker that makes it count comes last.
  void checkpoint(int64_t step, const std::function<void(const fs::path&)>& write);
  /// `write` fills a folder, which then takes the place of final/.
  void publish(const std::function<void(const fs::path&)>& write) const;

 private:
  std::vector<fs::path> whole_checkpoints() const;
  void check_continues(const Config& config, const Json& marker) const;

  fs::path dir_;
  std::string command_;
  size_t keep_;
  Fd lock_;
  std::optional<fs::path> resumed_from_;
  std::map<std::string, OutputFile> logs_;
};

}  // namespace stitch
