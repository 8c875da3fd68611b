#pragma once

#include "common/json.h"
#include "config/config.h"

namespace stitch {

struct SynthesisOrder {
  size_t count = 0;  ///< With those that `out` has from earlier runs.
  fs::path out;
  fs::path catalogue;
  std::string size;  ///< One of the catalogue's size classes.
  int level = 0;     ///< 0: all.
  bool audit = true;
};

/// Composes and audits tasks until `count` sound ones are in the folder, and returns a summary.
/// Whatever it throws, the tasks and findings so far stay, and the same order goes on from them.
Json synthesise(const Config& config, const SynthesisOrder& order);

}  // namespace stitch
