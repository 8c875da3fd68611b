#pragma once

#include "model/layers/feed_forward.h"
#include "model/layers/mixer.h"
#include "model/shard.h"

namespace stitch {

/// What a layer computes on the way, all of which its backward pass needs. A row for each token.
struct Activations {
  Stream input;
  at::Tensor projected;  ///< Wide.
  Mixed mixed;
  at::Tensor mixed_low;
  Stream middle;
  Fed fed;
};

/// One block of the decoder: a token mixer between two projections, and a feed-forward part. Its caller
/// decides what is kept, what is computed again, and when a prompt's share of the gradient is complete.
/// In a split model, each of the two parts gives a term of its output, and of its input's gradient.
class Layer {
 public:
  /// Calls the mixer, in the way of its pass. Without an output, the pass ends there.
  using Mix = std::function<Mixed(const Mixer& mixer, const at::Tensor& projected)>;

  Layer(const Shard& shard, const Weights& weights, int64_t index, at::ScalarType type);

  /// The layer's output is `middle.hidden` plus `fed.output`.
  Activations operator()(const Stream& input, const Mix& mix, const Feed& feed) const;

  /// Rows whose first columns are to hold the gradient of the layer's output.
  at::Tensor blank_gradient(int64_t tokens) const { return feed_forward_->blank_gradient(tokens); }
  /// From such rows, or from none if the pass ended here, writes the input's gradient into `result`. The
  /// gradients of memories are as in Mixed.
  Memory backward(const Activations& activations, const at::Tensor& gradient, const Memory& of_memory,
                  const at::Tensor& result) const;

  const Norm& input_norm() const { return input_norm_; }

 private:
  const Shard& shard_;
  Norm input_norm_;
  Projection into_mixer_;
  std::shared_ptr<const Mixer> mixer_;
  Projection out_of_mixer_;
  Norm middle_norm_;
  std::shared_ptr<const FeedForward> feed_forward_;
};

}  // namespace stitch
