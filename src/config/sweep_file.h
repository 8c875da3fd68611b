#pragma once

#include "config/config.h"

namespace stitch {

struct SweepRun {
  std::string name;  ///< Of its folder.
  std::string arm;   ///< The name without its seed.
  std::string variant;
  Config training;
  Config evaluation;  ///< The same for all runs, but for the model.
};

struct Sweep {
  fs::path dir;
  std::vector<std::string>
      devices;  ///< A CUDA_VISIBLE_DEVICES or "cpu" for each run at once; empty for one that inherits.
  int64_t parallel = 1;           ///< Runs at once, where `devices` is empty.
  std::string launcher;           ///< Shell text.
  std::vector<std::string> keys;  ///< Those in which runs differ, and the grid's entries of tables.
  std::vector<SweepRun> runs;
};

/// `more` goes over the file's `set`. Throws UserError, naming file, line and key.
Sweep load_sweep(const std::string& file, const Settings& more);

}  // namespace stitch
