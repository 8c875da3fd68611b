#pragma once

#include "model/files/model_files.h"
#include "model/files/safetensors.h"

namespace stitch {

struct Merged {
  std::string type;  ///< As config.json names it.
  /// The norm of what rounding changed in the adapted matrices, over that of what the adapter did. Absent if
  /// that is nothing.
  std::optional<double> rounding_share;
};

/// Whether it holds settings of a vision model, without which servers do not load the folder.
bool is_processor_file(const std::string& name);

/// Writes the weights with the adapter added, if there is one, and their configuration. It holds one shard in
/// memory at a time. Without a `type`, each tensor keeps its own.
Merged write_merged(const ModelFiles& files, const fs::path& folder, std::optional<at::ScalarType> type,
                    size_t shard_bytes = 5'000'000'000);

}  // namespace stitch
