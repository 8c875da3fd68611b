#pragma once

#include <functional>

#include "model/weights.h"

namespace stitch {

/// A layer's attention: [tokens, heads, width] from rotated queries, rotated keys and values.
using Attend = std::function<at::Tensor(int64_t layer, const at::Tensor& queries, const at::Tensor& keys,
                                        const at::Tensor& values)>;

/// The model's arithmetic, which sampler and trainer share. They differ only in weights and attention.
class Decoder {
 public:
  Decoder(Architecture architecture, at::Device device, at::ScalarType type);

  /// The last hidden states [tokens, width] for tokens and positions [tokens]. With `recompute`, the
  /// backward pass runs each layer again, and this decoder and the weights must live until then.
  at::Tensor hidden_states(const Weights& weights, const at::Tensor& tokens, const at::Tensor& positions,
                           const Attend& attend, bool recompute = false) const;

  /// The [vocabulary, width] matrix that turns hidden states into logits.
  const at::Tensor& head(const Weights& weights) const;

  const Architecture& architecture() const { return architecture_; }
  at::Device device() const { return frequencies_.device(); }
  at::ScalarType type() const { return type_; }

 private:
  struct Rotation;

  at::Tensor layer(const Weights& weights, int64_t index, const at::Tensor& input, const Rotation& rotation,
                   const Attend& attend) const;
  at::Tensor norm(const Weights& weights, const std::string& name, const at::Tensor& input) const;

  Architecture architecture_;
  at::ScalarType type_;
  at::Tensor frequencies_;
};

}  // namespace stitch
