#include "model/layers/routing.h"

namespace stitch {
namespace {

constexpr int64_t kMostTokensForOwnKernel = 256;  // Beyond that, the grouped product's tiles pay.

}  // namespace

Routing::Routing(const ExpertsShape& shape, const at::Tensor& logits, const at::Tensor& routes)
    : shape_(shape) {
  const at::TensorOptions integers = routes.options().dtype(at::kInt);
  places_ = at::empty({routes.numel()}, integers);
  if (!fused::is_half(logits) || shape.count > kernels::kMaxExperts ||
      shape.chosen > kernels::kMaxChosenExperts) {
    routes_ = at::where(routes < 0, std::get<1>(logits.to(at::kFloat).topk(shape.chosen, 1)), routes);
    routes.copy_(routes_);
    const auto [sorted, order] = routes_.flatten().sort(/*stable=*/true, /*dim=*/0, /*descending=*/false);
    ends_ = at::searchsorted(sorted, at::arange(shape.count, order.options()), /*out_int32=*/true,
                             /*right=*/true);
    places_.scatter_(0, order, at::arange(order.size(0), integers));
    order_ = order.to(at::kInt);
    return;
  }
  routes_ = routes.new_empty(routes.sizes());
  shares_ = routes.new_empty(routes.sizes(), at::kFloat);
  order_ = at::empty_like(places_);
  ends_ = at::empty({shape.count}, integers);
  fused::run(kernels::choose_experts, kernels::ExpertChoice{.logits = fused::rows(logits),
                                                            .routes = routes.data_ptr<int16_t>(),
                                                            .routes_stride = routes.stride(0),
                                                            .dense_routes = routes_.data_ptr<int16_t>(),
                                                            .shares = shares_.data_ptr<float>(),
                                                            .tokens = fused::size(routes, 0),
                                                            .experts = fused::size(logits, 1),
                                                            .chosen = fused::size(routes, 1),
                                                            .normalised = shape.normalised});
  fused::run(kernels::sort_routes, describe());
}

kernels::SortedRoutes Routing::describe() const {
  return {.routes = routes_.data_ptr<int16_t>(),
          .order = order_.data_ptr<int>(),
          .places = places_.data_ptr<int>(),
          .ends = ends_.data_ptr<int>(),
          .tokens = fused::size(routes_, 0),
          .experts = fused::size(ends_, 0),
          .chosen = fused::size(routes_, 1)};
}

at::Tensor Routing::shares(const at::Tensor& logits) const {
  const at::Tensor chosen = routes_.to(at::kLong);
  const at::Tensor shares = shape_.normalised ? logits.gather(1, chosen).softmax(1, at::kFloat)
                                              : logits.softmax(1, at::kFloat).gather(1, chosen);
  return shares.view({-1, 1}).index_select(0, order_);
}

at::Tensor Routing::spread(const at::Tensor& tokens) const {
  return tokens.index_select(0, at::floor_divide(order_, shape_.chosen));
}

at::Tensor Routing::collect(const at::Tensor& rows) const {
  if (!shares_.defined() || !fused::takes(rows) || !rows.is_contiguous())
    return rows.index_select(0, places_).unflatten(0, {-1, shape_.chosen}).sum(1);
  at::Tensor sums = rows.new_empty({routes_.size(0), rows.size(1)});
  fused::run(kernels::collect_routes, describe(), rows.data_ptr(), sums.data_ptr(), fused::size(rows, 1));
  return sums;
}

bool Routing::can_apply(const at::Tensor& tokens) const {
  return shares_.defined() && fused::takes(tokens) && tokens.size(0) <= kMostTokensForOwnKernel &&
         tokens.size(1) % kernels::kExpertStep == 0 && shape_.size % kernels::kExpertStep == 0;
}

at::Tensor Routing::apply(const at::Tensor& tokens, const at::Tensor& gate_up, const at::Tensor& down) const {
  const auto times = [&](const at::Tensor& input, const at::Tensor& weights, int64_t width,
                         const float* shares) {
    at::Tensor output = input.new_empty({order_.size(0), width});
    fused::run(kernels::expert_product, describe(),
               kernels::ExpertProduct{.input = fused::rows(input),
                                      .weights = weights.data_ptr(),
                                      .shares = shares,
                                      .output = output.data_ptr(),
                                      .width = fused::size(output, 1),
                                      .depth = fused::size(input, 1)});
    return output;
  };
  return collect(
      times(times(tokens, gate_up, shape_.size, shares_.data_ptr<float>()), down, tokens.size(1), nullptr));
}

}  // namespace stitch
