#pragma once

#include "model/architectures/architecture.h"
#include "model/layers/fused.h"

namespace stitch {

/// The experts that each token takes. Each token has a row for each of them, and the rows are sorted by
/// expert.
class Routing {
 public:
  /// From the router's logits, and `routes` as in a Feed.
  Routing(const ExpertsShape& shape, const at::Tensor& logits, const at::Tensor& routes);

  /// Each row's share of its token's output, as a float32 column. Autograd can differentiate it.
  at::Tensor shares(const at::Tensor& logits) const;
  /// Int32: where each expert's rows end.
  const at::Tensor& ends() const { return ends_; }

  /// Each of these two is the other's backward pass. Neither adds atomically, so results repeat.
  at::Tensor spread(const at::Tensor& tokens) const;
  at::Tensor collect(const at::Tensor& rows) const;

  /// Whether `apply` takes these operands.
  bool can_apply(const at::Tensor& tokens) const;
  /// The experts' whole output for a few tokens, from their stacked weights, in our kernels.
  at::Tensor apply(const at::Tensor& tokens, const at::Tensor& gate_up, const at::Tensor& down) const;

 private:
  kernels::SortedRoutes describe() const;

  ExpertsShape shape_;
  at::Tensor routes_;  ///< Dense.
  at::Tensor shares_;  ///< For each of the routes; only where our kernel has chosen them.
  at::Tensor order_;   ///< Int32: for each row, its place among the routes.
  at::Tensor places_;  ///< Int32: for each of the routes, its row.
  at::Tensor ends_;
};

}  // namespace stitch
