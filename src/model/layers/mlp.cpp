#include "model/layers/mlp.h"

#include "model/layers/swiglu.h"

namespace stitch {

Mlp::Mlp(const Weights& weights, const std::string& name, at::ScalarType type)
    : gate_up_(weights, {name + "gate_proj", name + "up_proj"}, type),
      down_(weights, {name + "down_proj"}, type) {}

Fed Mlp::operator()(const at::Tensor& input, const Feed& feed) const {
  const at::Tensor widened = gate_up_(input);
  const at::Tensor gated = swiglu(gate_up_.outputs(widened));
  Fed fed{.backward = [this, input, widened, gated](const at::Tensor& gradient, const at::Tensor& low) {
    const at::Tensor of_widened = gate_up_.blank(input.size(0));
    swiglu_backward(gate_up_.outputs(widened), down_.backward(gradient, gated, low),
                    gate_up_.outputs(of_widened));
    return gate_up_.backward(of_widened, input, gate_up_.low(widened));
  }};
  if (feed.needs_output) {
    const at::Tensor wide = down_(gated);
    fed.output = down_.outputs(wide);
    fed.note = down_.low(wide);
  }
  return fed;
}

}  // namespace stitch
