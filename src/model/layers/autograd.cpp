#include "model/layers/autograd.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

namespace stitch {
namespace {

using torch::autograd::AutogradContext;

struct Closure : torch::CustomClassHolder {
  std::function<at::Tensor(const at::Tensor&)> call;
};

struct Attach : torch::autograd::Function<Attach> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& /*input*/, const Traced* traced) {
    const auto closure = c10::make_intrusive<Closure>();
    closure->call = traced->backward;
    context->saved_data["backward"] = c10::IValue::make_capsule(closure);
    return traced->output.detach();  // The closure may hold the output, which must not hold it in turn.
  }

  static std::vector<at::Tensor> backward(AutogradContext* context,
                                          const std::vector<at::Tensor>& gradients) {
    const auto closure = std::exchange(context->saved_data["backward"], {}).toCapsule();
    return {static_cast<const Closure&>(*closure).call(gradients.front().contiguous()), at::Tensor()};
  }
};

}  // namespace

at::Tensor tracked(const at::Tensor& input, const std::function<Traced(const at::Tensor&)>& operation) {
  if (!input.requires_grad()) return operation(input).output;
  const Traced traced = operation(input.detach());
  return Attach::apply(input, &traced);
}

at::Tensor tracked(const at::Tensor& input, const Projection& projection) {
  return tracked(input, [&](const at::Tensor& values) -> Traced {
    const at::Tensor wide = projection(values);
    return {projection.outputs(wide),
            [&projection, values, low = projection.low(wide)](const at::Tensor& gradient) {
              const at::Tensor rows = projection.blank(gradient.size(0));
              projection.outputs(rows).copy_(gradient);
              return projection.backward(rows, values, low);
            }};
  });
}

at::Tensor tracked(const Parameter& parameter) {
  at::Tensor values = parameter.value.to(at::kFloat);
  if (!parameter.gradient.defined() || !at::GradMode::is_enabled()) return values;
  values = leaf(values);
  values.mutable_grad() = parameter.gradient;
  return values;
}

at::Tensor leaf(const at::Tensor& values) { return values.detach().requires_grad_(); }

void backward_from(const std::vector<at::Tensor>& outputs, const std::vector<at::Tensor>& gradients) {
  std::vector<at::Tensor> roots;
  std::vector<at::Tensor> given;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    roots.push_back(outputs[i]);
    given.push_back(gradients[i].to(outputs[i].scalar_type()));
  }
  torch::autograd::backward(roots, given);
}

}  // namespace stitch
