#pragma once

#include <variant>

#include "reward/scorer.h"

namespace stitch {

constexpr const char* kTrajectoryFile = "trajectory.jsonl";

struct Plan {
  std::string reason;  ///< Why it was made again; empty for the first.
  Completion answer;
  std::vector<std::string> subtasks;  ///< Never empty. An empty one is the whole program.
};

/// One program of the Coder's, and what became of it.
struct Turn {
  Prompt prompt;
  Completion completion;
  std::optional<std::string> program;
  Verdict verdict;
  Completion advice;  ///< The Verifier's.

  bool passed() const { return passes(verdict); }
  /// Its program, with the advice and then the verdict's own words. Absent without a program.
  std::optional<Attempt> attempt() const;
};

/// All that has happened in one task's loop, from which its next move follows.
struct Trajectory {
  Task task;
  SandboxInfo sandbox;
  std::string profile;  ///< The reference's.
  std::vector<std::variant<Plan, Turn>> events;
  std::string baseline;  ///< Of its speedups; empty if that is not known.

  std::vector<const Turn*> turns() const;
  /// Those that passed, fastest first.
  std::vector<const Turn*> passed() const;
  int64_t tokens() const;
};

void write_trajectory(const fs::path& file, const Trajectory& trajectory);
/// Throws UserError, naming file and line.
Trajectory read_trajectory(const fs::path& file);
/// Those in a folder tree, in order. Throws UserError, naming `flag`, if there are none.
std::vector<fs::path> find_trajectories(const std::string& flag, const fs::path& folder);

}  // namespace stitch
