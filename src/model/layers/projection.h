#pragma once

// model/layers: a decoder layer's parts, each with its forward and backward pass.

#include "model/weights.h"

namespace stitch {

/// The spare rows that an adapter of this rank takes in a JoinedMatrix.
int64_t padded_rank(int64_t rank);

/// Linear layers that read the same input, with their adapters, as one product. Its rows are wide: the
/// layers' outputs, and then the adapters' low-rank values.
class Projection {
 public:
  Projection(const Weights& weights, const std::vector<std::string>& names, at::ScalarType type);

  /// Wide rows.
  at::Tensor operator()(const at::Tensor& input) const;
  /// Uninitialised wide rows, for a gradient.
  at::Tensor blank(int64_t tokens) const { return matrix_.new_empty({tokens, matrix_.size(0)}); }
  at::Tensor outputs(const at::Tensor& wide) const { return wide.narrow(1, 0, outputs_); }
  at::Tensor low(const at::Tensor& wide) const { return wide.slice(1, outputs_); }

  /// Adds to the trained weights' gradients, and returns the input's. `wide` is a blank whose outputs hold
  /// their gradient; `low` is that of the forward pass.
  at::Tensor backward(const at::Tensor& wide, const at::Tensor& input, const at::Tensor& low) const;

 private:
  struct Part {
    int64_t first = 0;  ///< Column.
    int64_t count = 0;
    at::Tensor weight_gradient;
    at::Tensor bias_gradient;
  };
  struct Lora {
    Part part;
    int64_t first_low = 0;  ///< Among the low-rank columns.
    at::Tensor down;        ///< As it is stored.
    at::Tensor up;          ///< Scaled, padded, and in the compute type.
    at::Tensor down_gradient;
    at::Tensor up_gradient;
  };

  void move_in() const;
  void add_loras(const at::Tensor& wide) const;
  void add_lora_gradients(const at::Tensor& wide, const at::Tensor& input, const at::Tensor& low) const;

  at::Tensor matrix_;
  at::Tensor bias_;
  std::shared_ptr<JoinedMatrix> joined_;  ///< Null where the matrices are trained, and so cast anyway.
  std::shared_ptr<const void> identity_ = std::make_shared<char>();
  int64_t outputs_ = 0;
  double lora_scale_;
  std::vector<Part> parts_;
  std::vector<Lora> loras_;
};

}  // namespace stitch
