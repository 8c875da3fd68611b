#pragma once

#include <functional>
#include <set>

#include "common/run_files.h"
#include "config/config.h"

namespace stitch {

inline constexpr const char* kMeanFile = "adam_mean.safetensors";
inline constexpr const char* kSquareFile = "adam_square.safetensors";
inline constexpr const char* kBacklogFile = "backlog.safetensors";

/// Such as step-00000010.
std::string step_name(int64_t steps);

/// Returns its marker. Throws UserError, saying what is damaged.
Json verify_checkpoint(const fs::path& folder);

struct Checkpoint {
  fs::path folder;
  Json marker;
};

/// A run's checkpoints/ and its link to the best one. Of a checkpoint, only Stitch's own files are ever
/// removed.
class Checkpoints {
 public:
  using Write = std::function<void(const fs::path&)>;

  Checkpoints(fs::path run, const CheckpointOptions& options);

  /// Whether any has its marker.
  bool any() const;

  /// The newest that is as it was written. Warns of the damaged ones after it, and changes nothing.
  /// Throws UserError if all are damaged.
  std::optional<Checkpoint> find_intact();

  /// Notes what a killed job has left, after it logged so many steps. Throws UserError at any other folder
  /// that a checkpoint up to `last_step` would need.
  void find_torn(int64_t resumed_steps, int64_t logged_steps, int64_t last_step);

  /// Removes the torn ones, and renames the damaged ones.
  void clear_the_way();

  /// Keeps the best by this metric too, for the rest of the run.
  void keep_best_by(const std::string& metric) { kept_metrics_.insert(metric); }

  bool beats_best(const Json& metrics) const;

  /// `write` fills the folder, which is returned. The marker that makes it count comes last.
  fs::path add(Json marker, const Write& write) const;

  void prune() const;

 private:
  /// With a marker that can be read, oldest first.
  std::vector<Checkpoint> marked() const;
  std::vector<fs::path> folders() const;

  fs::path run_;
  int64_t keep_;
  std::string metric_;
  std::set<std::string> kept_metrics_;
  std::vector<fs::path> damaged_;
  std::vector<fs::path> torn_;
};

}  // namespace stitch
