#include "model/layers/experts.h"

#include "model/layers/routing.h"
#include "model/layers/swiglu.h"

namespace stitch {
namespace {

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

at::Tensor Experts::routed(const at::Tensor& input, const Feed& feed) const {
  const at::Tensor logits = tracked(input, router_);
  const Routing routing(shape_, logits.detach(), feed.routes);
  if (feed.is_sampling && routing.can_apply(input) && !gate_up_.is_adapted() && !down_.is_adapted())
    return routing.apply(input, gate_up_.weights(), down_.weights());

  const auto spread = std::bind_front(&Routing::spread, routing);
  const auto collect = std::bind_front(&Routing::collect, routing);
  at::Tensor rows = tracked(input, [&](const at::Tensor& x) { return Traced{spread(x), collect}; });
  rows =
      tracked(rows, [&](const at::Tensor& x) { return gate_up_(x, routing.ends(), /*needs_output=*/true); });
  rows = tracked(rows, traced_swiglu) * routing.shares(logits).to(options_);
  rows = tracked(rows, [&](const at::Tensor& x) { return down_(x, routing.ends(), feed.needs_output); });
  return tracked(rows, [&](const at::Tensor& x) {
    return Traced{feed.needs_output ? collect(x) : at::empty_like(input), spread};
  });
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
  at::Tensor output = routed(start, feed);
  if (shared_) output = output + shared(start);
  return {.output = output.detach(),
          .backward = [start, output](const at::Tensor& gradient, const at::Tensor& /*note*/) {
            backward_from({output}, {gradient});
            return start.grad().contiguous();
          }};
}

}  // namespace stitch
