#pragma once

#include "model/files/safetensors.h"

namespace stitch {

/// A stored tensor, and what it holds of a parameter.
struct Piece {
  std::string stored_name;
  std::optional<int64_t> expert;
  std::optional<int64_t> half;  ///< Of that expert's rows: its gate, or its up projection.

  /// A view. It also serves for a LoRA up matrix, whose rows are the parameter's.
  at::Tensor of(const at::Tensor& parameter) const;
};

/// How a folder stores the parameters.
struct StoredLayout {
  bool nested = false;         ///< Below model.language_model, beside a vision model.
  bool experts_apart = false;  ///< Each expert's matrices are tensors of their own.

  static StoredLayout of(const Tensors& stored);
  /// For a model whose every weight is trained: its text model alone, with its experts as they are published.
  static StoredLayout for_saving(const Architecture& architecture);

  std::string stored_name(const std::string& name) const;
  std::vector<Piece> pieces(const std::string& name, at::IntArrayRef shape) const;
  /// Views of the parameters, by their stored names.
  Tensors views(const Tensors& parameters) const;
  Shapes stored_shapes(const Shapes& shapes) const;
};

}  // namespace stitch
