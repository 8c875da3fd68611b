#include "model/recompute.h"

#include <torch/csrc/autograd/custom_function.h>

namespace stitch {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct Block : torch::CustomClassHolder {
  explicit Block(std::function<at::Tensor(const at::Tensor&)> function) : run(std::move(function)) {}
  std::function<at::Tensor(const at::Tensor&)> run;
};

struct Recomputed : torch::autograd::Function<Recomputed> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const c10::intrusive_ptr<Block>& block) {
    context->save_for_backward({input});
    context->saved_data["block"] = c10::IValue::make_capsule(block);
    return block->run(input);
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_gradients) {
    const auto block = c10::static_intrusive_pointer_cast<Block>(context->saved_data["block"].toCapsule());
    const at::Tensor input = context->get_saved_variables()[0].detach().requires_grad_();
    const at::AutoGradMode record(true);
    block->run(input).backward(output_gradients[0]);
    return {input.grad(), at::Tensor()};
  }
};

}  // namespace

at::Tensor with_recomputation(std::function<at::Tensor(const at::Tensor&)> block, const at::Tensor& input) {
  // Autograd cannot see the block's own leaves, so it would drop a block whose input is frozen.
  const at::Tensor tracked = input.requires_grad() ? input : input.detach().requires_grad_();
  return Recomputed::apply(tracked, c10::make_intrusive<Block>(std::move(block)));
}

}  // namespace stitch
