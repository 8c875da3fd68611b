#pragma once

#include "model/layer.h"

namespace stitch {

/// A model's shape, this rank's shard of it, and where and in which type it computes.
class Decoder {
 public:
  Decoder(Architecture whole, at::Device device, at::ScalarType type, ShardPlace place = {});

  const Shard& shard() const { return shard_; }
  /// Of the shard.
  const Architecture& architecture() const { return shard_.own(); }
  at::Device device() const { return frequencies_.device(); }
  at::ScalarType type() const { return type_; }

  Rotation rotation(const at::Tensor& positions) const;
  /// An upper estimate of one token's activations in one layer.
  double activation_bytes() const;
  /// And of what one layer's backward pass needs for that token beside these and their gradients.
  double scratch_bytes() const;

 private:
  Shard shard_;
  at::ScalarType type_;
  at::Tensor frequencies_;
};

/// The model's arithmetic, which sampler and trainer share. They differ only in how they call the mixers.
/// It holds casts of the trained weights, so it must be made anew once those have changed.
struct Network {
  /// As Layer::Mix, for the layer of this index.
  using Mix = std::function<Mixed(int64_t layer, const Mixer& mixer, const at::Tensor& projected)>;
  using Keep = std::function<void(int64_t layer, Activations)>;

  Network(const Decoder& decoder, const Weights& weights);

  /// The last layer's output; undefined if `mix` ended the pass. `routes` are [tokens, layers, chosen
  /// experts], as in a Feed. Each layer's activations go to `keep`, and those of the last `kept_layers` allow
  /// a backward pass. The sampler has no `keep`.
  Stream forward(const at::Tensor& tokens, const at::Tensor& routes, const Mix& mix, const Keep& keep = {},
                 int64_t kept_layers = 0) const;
  /// One layer of that.
  Activations activate(int64_t layer, const Stream& input, const Mix& mix, Feed feed) const;

  /// Over the whole vocabulary, from the last layer's normed output.
  at::Tensor logits(const at::Tensor& normed) const;

  const Decoder& decoder;
  Parameter embedding;  ///< As it is stored.
  std::vector<Layer> layers;
  Norm norm;
  Parameter head;  ///< [the shard's vocabulary, hidden_size]
};

}  // namespace stitch
