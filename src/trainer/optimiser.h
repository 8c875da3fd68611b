#pragma once

#include "config/training_options.h"
#include "distributed/collective.h"
#include "model/policy.h"

namespace stitch {

/// The learning rate of a step, which counts from 0.
double learning_rate_at(const TrainOptions& options, int64_t step);

/// AdamW with gradient clipping, over one flat float32 buffer. Every rank holds all weights and the whole
/// gradient, and keeps the state of its own share, which it alone updates.
class Optimiser {
 public:
  struct State {
    at::Tensor mean;    ///< Of the gradient, for this rank's share.
    at::Tensor square;  ///< The mean of its square.
    int64_t updates = 0;
    int64_t skipped = 0;  ///< Updates left out for a gradient that was not finite.
  };

  Optimiser(const Policy& policy, TrainOptions options, const Launch& launch = {});

  void set_learning_rate(double rate) { learning_rate_ = rate; }

  /// Starts to sum, over the ranks, the gradient of this layer and of those after it, which must be complete.
  /// A rank need not call it: `step` sums what is left, in the same order.
  void begin_all_reduce(int64_t layer, Collective& ranks);

  /// Sums the gradient over the ranks, applies it and clears it. Returns its norm before clipping.
  /// Every rank sees the same sum, so all of them skip an update or none does.
  double step(Collective& ranks);

  /// One of the state's tensors with all ranks' shares, on rank 0's host; undefined elsewhere. Every rank
  /// must call this and `spread`, between updates.
  at::Tensor collect(const at::Tensor& share, Collective& ranks) const;
  /// The reverse: `read` fills a buffer laid out like the parameters, on rank 0.
  void spread(const std::function<void(const at::Tensor&)>& read, const at::Tensor& share,
              Collective& ranks) const;

  State& state() { return state_; }
  const State& state() const { return state_; }

 private:
  void apply(double gradient_scale);

  at::Tensor own(const at::Tensor& whole) const { return share_of(whole, rank_, ranks_); }

  int rank_;
  int ranks_;
  at::Tensor parameters_;
  at::Tensor gradient_;
  TrainOptions options_;
  double learning_rate_;
  State state_;
  std::vector<at::Tensor> layer_gradients_;
  std::vector<at::Tensor> other_gradients_;  ///< Before the layers', and after.
  int64_t layers_left_;                      ///< Whose sums have not begun.
};

}  // namespace stitch
