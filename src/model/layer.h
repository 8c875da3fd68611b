#pragma once

#include <functional>

#include "model/architectures/architecture.h"
#include "model/layers/heads.h"
#include "model/layers/projection.h"

namespace stitch {

/// What a layer computes on the way, all of which its backward pass needs. A row for each token.
struct Activations {
  Stream input;
  at::Tensor projected;  ///< Wide.
  at::Tensor attended;
  at::Tensor attended_low;
  Stream mixed;
  at::Tensor widened;  ///< Wide.
  at::Tensor gated;
  at::Tensor gated_low;
};

/// One block of the decoder. The backward pass is written out, so that its caller decides what is kept,
/// what is computed again, and when a prompt's share of the gradient is complete.
class Layer {
 public:
  /// [tokens, heads, head_dim] from queries, keys and values as they are projected. Undefined ends the
  /// pass.
  using Attend = std::function<at::Tensor(const at::Tensor& projected)>;
  /// Writes the gradient of `projected` into `result`. That of `attended` is undefined if the pass ended
  /// there.
  using AttendBackward = std::function<void(const at::Tensor& projected, const at::Tensor& attended,
                                            const at::Tensor& gradient, const at::Tensor& result)>;

  Layer(const Architecture& architecture, const Weights& weights, int64_t index, at::ScalarType type);

  /// All but the last product, which a recomputation does not need.
  Activations activate(const Stream& input, const Attend& attend) const;
  /// The last product, which fills in `gated_low`, and the norm of what comes next.
  Stream finish(Activations& activations, const Norm& next) const;

  /// Rows whose first columns are to hold the gradient of the layer's output.
  at::Tensor blank_gradient(int64_t tokens) const { return down_.blank(tokens); }
  /// From such rows, or from none if the pass ended here, writes the input's gradient into `result`.
  void backward(const Activations& activations, const at::Tensor& gradient, const AttendBackward& attend,
                const at::Tensor& result) const;

  const Norm& input_norm() const { return input_norm_; }
  const HeadSplitter& splitter() const { return splitter_; }

 private:
  Layer(const Architecture& architecture, const Weights& weights, const std::string& name,
        const JoinedLayers& joined, at::ScalarType type);

  Norm input_norm_;
  Projection qkv_;
  HeadSplitter splitter_;
  Projection output_;
  Norm mlp_norm_;
  Projection gate_up_;
  Projection down_;
};

}  // namespace stitch
