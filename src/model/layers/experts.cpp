#include "model/layers/experts.h"

#include "model/layers/swiglu.h"

namespace stitch {
namespace {

/// Each token once for each of its experts, as rows that are sorted by expert.
struct Sorting {
  Sorting(const at::Tensor& routes, int64_t experts) : chosen(routes.size(1)) {
    at::Tensor sorted;
    std::tie(sorted, order) = routes.flatten().sort(/*stable=*/true, /*dim=*/0, /*descending=*/false);
    ends = at::searchsorted(sorted, at::arange(experts, order.options()), /*out_int32=*/true, /*right=*/true);
    places = at::empty_like(order).scatter_(0, order, at::arange(order.size(0), order.options()));
  }

  /// Each of these two is the other's backward pass. Neither adds atomically, so results repeat.
  at::Tensor spread(const at::Tensor& tokens) const {
    return tokens.index_select(0, at::floor_divide(order, chosen));
  }
  at::Tensor collect(const at::Tensor& rows) const {
    return rows.index_select(0, places).unflatten(0, {-1, chosen}).sum(1);
  }

  int64_t chosen;
  at::Tensor order;   ///< For each row, its place among the routes.
  at::Tensor places;  ///< For each of the routes, its row.
  at::Tensor ends;
};

Traced traced_swiglu(const at::Tensor& input) {
  return {swiglu(input), [input](const at::Tensor& gradient) {
            at::Tensor result = at::empty_like(input);
            swiglu_backward(input, gradient, result);
            return result;
          }};
}

}  // namespace

Experts::Experts(const Architecture& architecture, const Weights& weights, const std::string& layer,
                 at::ScalarType type)
    : shape_(architecture.experts),
      hidden_size_(architecture.hidden_size),
      options_(weights.tensor(kEmbedding).options().dtype(type)),
      router_(weights, {layer + "mlp.gate"}, type),
      gate_up_(weights, layer + kExpertsGateUp, type),
      down_(weights, layer + kExpertsDown, type) {
  if (shape_.shared_size == 0) return;
  shared_.emplace(weights, layer + "mlp.shared_expert.", type);
  shared_gate_.emplace(weights, std::vector{layer + "mlp.shared_expert_gate"}, type);
}

at::Tensor Experts::routed(const at::Tensor& input, const at::Tensor& routes) const {
  const at::Tensor logits = tracked(input, router_).to(at::kFloat);
  const at::Tensor chosen =
      at::where(routes < 0, std::get<1>(logits.detach().topk(shape_.chosen, 1)), routes);
  routes.copy_(chosen);
  const at::Tensor shares =
      shape_.normalised ? logits.gather(1, chosen).softmax(1) : logits.softmax(1).gather(1, chosen);

  const Sorting sorting(chosen, shape_.count);
  const auto spread = std::bind_front(&Sorting::spread, sorting);
  const auto collect = std::bind_front(&Sorting::collect, sorting);
  at::Tensor rows = tracked(input, [&](const at::Tensor& x) { return Traced{spread(x), collect}; });
  rows = tracked(rows, [&](const at::Tensor& x) { return gate_up_(x, sorting.ends); });
  rows = tracked(rows, traced_swiglu) * shares.view({-1, 1}).index_select(0, sorting.order).to(options_);
  rows = tracked(rows, [&](const at::Tensor& x) { return down_(x, sorting.ends); });
  return tracked(rows, [&](const at::Tensor& x) { return Traced{collect(x), spread}; });
}

at::Tensor Experts::shared(const at::Tensor& input) const {
  const auto expert = [&](const at::Tensor& values) -> Traced {
    const Fed fed = (*shared_)(values, {});
    return {fed.output, [this, fed](const at::Tensor& gradient) {
              const at::Tensor rows = shared_->blank_gradient(gradient.size(0));
              rows.narrow(1, 0, hidden_size_).copy_(gradient);
              return fed.backward(rows, fed.note);
            }};
  };
  return tracked(input, expert) * tracked(input, *shared_gate_).sigmoid();
}

Fed Experts::operator()(const at::Tensor& input, const Feed& feed) const {
  const at::AutoGradMode mode(feed.needs_backward);
  const at::Tensor start = feed.needs_backward ? leaf(input) : input;
  at::Tensor output = routed(start, feed.routes);
  if (shared_) output = output + shared(start);
  return {.output = output.detach(),
          .backward = [start, output](const at::Tensor& gradient, const at::Tensor& /*note*/) {
            backward_from({output}, {gradient});
            return start.grad().contiguous();
          }};
}

}  // namespace stitch
