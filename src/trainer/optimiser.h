#pragma once

#include "config/training_options.h"
#include "distributed/collective.h"
#include "model/policy.h"

namespace stitch {

/// The learning rate of a step, which counts from 0.
double learning_rate_at(const TrainOptions& options, int64_t step);

/// AdamW with gradient clipping, over one flat float32 buffer. Its ranks are those that hold the same shard.
/// Each has all its weights and their gradient, and keeps the state of its own share, which it alone updates.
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

  /// Shows `use` one of the state's tensors with all ranks' shares, laid out like the parameters. Every rank
  /// must call this, between updates.
  void collect(const at::Tensor& share, Collective& ranks,
               const std::function<void(const at::Tensor&)>& use) const;
  /// The reverse: `fill` fills such a buffer.
  void spread(const std::function<void(const at::Tensor&)>& fill, const at::Tensor& share) const;

  State& state() { return state_; }
  const State& state() const { return state_; }

 private:
  void apply(double gradient_scale);
  /// Completes the gradient of what several shards hold, and returns the norm of the whole model's.
  double sum_over_shards() const;

  at::Tensor own(const at::Tensor& whole) const { return share_of(whole, rank_, ranks_); }

  const Policy& policy_;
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
