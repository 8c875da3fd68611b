#pragma once

#include <functional>

#include "model/layers/projection.h"

namespace stitch {

/// What a feed-forward part is asked for.
struct Feed {
  /// Int16 [tokens, chosen experts], or undefined in a dense model. Where they are negative the router
  /// chooses, and its choice is written there.
  at::Tensor routes;
  bool needs_output = true;  ///< A recomputation does not.
  bool needs_backward = false;
  /// Only then may it take other kernels than under `needs_backward`. The update's passes must round alike.
  bool is_sampling = false;
};

struct Fed {
  at::Tensor output;
  /// A few columns that come with the output, if any, and that the backward pass needs.
  at::Tensor note;
  /// From a blank_gradient, adds to the trained weights' gradients and returns the input's.
  std::function<at::Tensor(const at::Tensor& gradient, const at::Tensor& note)> backward;
};

/// The second half of a layer, which takes each token alone.
class FeedForward {
 public:
  virtual ~FeedForward() = default;

  virtual Fed operator()(const at::Tensor& input, const Feed& feed) const = 0;
  /// Rows whose first columns are to hold the gradient of the output.
  virtual at::Tensor blank_gradient(int64_t tokens) const = 0;
};

}  // namespace stitch
