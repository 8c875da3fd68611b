#pragma once

#include <ATen/ATen.h>

#include <map>
#include <string>

#include "common/files.h"
#include "model/architectures/weight_names.h"

namespace stitch {

using Tensors = std::map<std::string, at::Tensor>;

/// The tensors of a safetensors file. They map the file, so one costs memory only when it is read.
/// Throws UserError if the file is missing, cut short or malformed.
Tensors read_safetensors(const fs::path& path);

/// The same for a Hugging Face folder: model.safetensors, or the shards that its index names.
Tensors read_model_tensors(const fs::path& folder);

Shapes shapes_of(const Tensors& tensors);

/// Throws UserError, naming `source`, unless `tensors` holds each of `shapes`.
void require_shapes(const Tensors& tensors, const Shapes& shapes, const fs::path& source);

/// Writes a file whose tensors come in several parts, so that they need not be in memory together.
class SafetensorsWriter {
 public:
  /// Only the names, shapes and types of the parts are read.
  SafetensorsWriter(const fs::path& path, const std::vector<Tensors>& outlines);

  /// The next of the parts.
  void write(const Tensors& tensors);
  /// Returns once the file is on disk.
  void sync() { file_.sync(); }

 private:
  OutputFile file_;
};

/// Returns once the file is on disk.
void write_safetensors(const fs::path& path, const Tensors& tensors);

/// A folder's contents by file name, ready to be written.
struct SavedFiles {
  std::map<std::string, Tensors> tensors;
  std::map<std::string, std::string> texts;

  /// Returns once they are on disk.
  void write(const fs::path& folder) const;
};

}  // namespace stitch
