#pragma once

#include "model/layer.h"

namespace stitch {

/// A model's shape, and where and in which type it computes.
class Decoder {
 public:
  Decoder(Architecture architecture, at::Device device, at::ScalarType type);

  const Architecture& architecture() const { return architecture_; }
  at::Device device() const { return frequencies_.device(); }
  at::ScalarType type() const { return type_; }

  Rotation rotation(const at::Tensor& positions) const;
  /// An upper estimate of one token's activations in one layer.
  double activation_bytes() const;

 private:
  Architecture architecture_;
  at::ScalarType type_;
  at::Tensor frequencies_;
};

/// The model's arithmetic, which sampler and trainer share. They differ only in their attention.
/// It holds casts of the trained weights, so it must be made anew once those have changed.
struct Network {
  /// As Layer::Attend, for the layer of this index.
  using Attend = std::function<at::Tensor(int64_t layer, const at::Tensor& projected)>;
  using Keep = std::function<void(Activations)>;

  Network(const Decoder& decoder, const Weights& weights);

  /// The last layer's output; undefined if `attend` ended the pass. Each layer's activations go to `keep`.
  Stream forward(const at::Tensor& tokens, const Attend& attend, const Keep& keep = {}) const;

  const Decoder& decoder;
  Parameter embedding;  ///< As it is stored.
  std::vector<Layer> layers;
  Norm norm;
  Parameter head;  ///< [vocabulary, hidden_size]
};

}  // namespace stitch
