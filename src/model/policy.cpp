#include "model/policy.h"

#include <ATen/core/grad_mode.h>

#include "model/device.h"

namespace stitch {
namespace {

void randomise(const at::Tensor& tensor, const std::string& name, double deviation, const Random& random) {
  if (tensor.dim() == 1) {
    tensor.fill_(name.ends_with(".bias") ? 0 : 1);
    return;
  }
  at::Generator generator = at::globalContext().defaultGenerator(tensor.device()).clone();
  generator.set_current_seed(random.fork(name).next());
  tensor.normal_(0, deviation, generator);
}

}  // namespace

Policy::Policy(ModelFiles files, const ModelOptions& options, at::Device device, const Random& random)
    : files_(std::move(files)), decoder_(files_.architecture, device, compute_type(options, device)) {
  const at::NoGradGuard no_grad;
  const Architecture& architecture = files_.architecture;
  const Shapes shapes = parameter_shapes(architecture);
  Tensors stored;
  if (!files_.folder.empty()) {
    stored = read_model_tensors(files_.folder);
    require_shapes(stored, shapes, files_.folder);
  }

  if (options.lora.rank == 0) {
    allocate_trained(shapes);
  } else {
    Adapter adapter = files_.adapter.empty() ? new_adapter(architecture, options.lora, random)
                                             : read_adapter(architecture, files_.adapter);
    Shapes adapter_shapes;
    for (const auto& [name, tensor] : adapter.tensors) adapter_shapes[name] = tensor.sizes().vec();
    allocate_trained(std::move(adapter_shapes));
    fill(parameters_, adapter.tensors, files_.adapter);
    weights_.lora_scale = adapter.scale();
    adapter.config["base_model_name_or_path"] = files_.name.empty() ? Json() : Json(files_.name);
    adapter_config_ = std::move(adapter.config);
  }

  for (const auto& [name, shape] : shapes) {
    at::Tensor& tensor = weights_.tensors[name];
    if (!tensor.defined()) tensor = at::empty(shape, at::dtype(decoder_.type()).device(device));
    if (stored.empty()) {
      randomise(tensor, name, architecture.initial_deviation, random);
    } else {
      tensor.copy_(stored.at(name));
    }
  }
}

void Policy::allocate_trained(Shapes shapes) {
  trained_ = std::move(shapes);
  int64_t count = 0;
  for (const auto& [name, shape] : trained_) count += c10::multiply_integers(shape);
  parameters_ = at::empty({count}, at::dtype(at::kFloat).device(decoder_.device()));
  gradient_ = at::zeros_like(parameters_);
  const Tensors gradients = by_name(gradient_);
  for (const auto& [name, view] : by_name(parameters_)) {
    at::Tensor leaf = view.detach().requires_grad_();
    leaf.mutable_grad() = gradients.at(name);  // Autograd adds to an existing gradient in place.
    weights_.tensors[name] = std::move(leaf);
  }
}

Tensors Policy::by_name(const at::Tensor& buffer) const {
  Tensors views;
  int64_t offset = 0;
  for (const auto& [name, shape] : trained_) {
    const int64_t count = c10::multiply_integers(shape);
    views[name] = buffer.narrow(0, offset, count).view(shape);
    offset += count;
  }
  return views;
}

Weights Policy::snapshot() const {
  Weights frozen = weights_;
  for (const auto& [name, view] : by_name(parameters_)) {
    frozen.tensors[name] = view.to(decoder_.type(), /*non_blocking=*/false, /*copy=*/true);
  }
  return frozen;
}

Weights Policy::starting_weights() const {
  if (!adapter_config_ || !files_.adapter.empty()) return snapshot();
  Weights base = weights_;
  for (const auto& [name, shape] : trained_) base.tensors.erase(name);
  return base;
}

void Policy::fill(const at::Tensor& buffer, const Tensors& values, const fs::path& source) const {
  require_shapes(values, trained_, source);
  for (const auto& [name, view] : by_name(buffer)) view.copy_(values.at(name));
}

void Policy::save(const fs::path& folder) const {
  if (adapter_config_) {
    write_adapter(folder, {by_name(parameters_), *adapter_config_});
    return;
  }
  write_safetensors(folder / "model.safetensors", by_name(parameters_));
  Json config = files_.architecture.config;
  config["dtype"] = config["torch_dtype"] = "float32";
  write_file_atomically(folder / "config.json", dump(config, 2) + "\n");
  if (!files_.generation_config.empty()) {
    write_file_atomically(folder / "generation_config.json", dump(files_.generation_config, 2) + "\n");
  }
}

void Policy::load(const fs::path& folder) {
  fill(parameters_,
       adapter_config_ ? read_adapter(files_.architecture, folder).tensors : read_model_tensors(folder),
       folder);
}

}  // namespace stitch
