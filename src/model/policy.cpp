#include "model/policy.h"

#include "model/device.h"
#include "model/files/layout.h"

namespace stitch {
namespace {

constexpr double kStepBias = -4.6;  // Steps of 0.01, so that a state lasts for 6 to 100 tokens.

void randomise(const at::Tensor& tensor, const std::string& name, const Architecture& architecture,
               const Random& random) {
  if (name.ends_with(".A_log")) {
    tensor.copy_(at::linspace(1, 16, tensor.size(0)).log());
    return;
  }
  if (tensor.dim() == 1) {
    const double norm = name.ends_with("linear_attn.norm.weight") ? 1 : 1 - architecture.norm_offset;
    tensor.fill_(name.ends_with(".dt_bias") ? kStepBias : name.ends_with(".bias") ? 0 : norm);
    return;
  }
  at::Generator generator = at::globalContext().defaultGenerator(tensor.device()).clone();
  generator.set_current_seed(random.fork(name).next());
  tensor.normal_(0, architecture.initial_deviation, generator);
}

Shapes shapes_of(const Tensors& tensors) {
  Shapes shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.sizes().vec();
  return shapes;
}

/// `source` is for messages.
void copy_from(const Tensors& stored, const Tensors& parameters, const fs::path& source) {
  const Tensors views = Layout::of(stored).views(parameters);
  require_shapes(stored, shapes_of(views), source);
  for (const auto& [name, view] : views) view.copy_(stored.at(name));
}

}  // namespace

Policy::Policy(ModelFiles files, const ModelOptions& options, at::Device device, const Random& random)
    : files_(std::move(files)), decoder_(files_.architecture, device, compute_type(options, device)) {
  const Architecture& architecture = files_.architecture;
  const Shapes shapes = parameter_shapes(architecture);
  Tensors stored;
  if (!files_.folder.empty()) {
    stored = read_model_tensors(files_.folder);
    require_shapes(stored, Layout::of(stored).stored_shapes(shapes), files_.folder);
  }

  if (options.lora.rank == 0) {
    allocate_trained(shapes);
  } else {
    Adapter adapter = files_.adapter.empty() ? new_adapter(architecture, options.lora, random)
                                             : read_adapter(architecture, files_.adapter);
    allocate_trained(shapes_of(adapter.tensors));
    fill(parameters_, adapter.tensors, files_.adapter);
    weights_.lora_scale = adapter.scale();
    adapter.config["base_model_name_or_path"] = files_.name.empty() ? Json() : Json(files_.name);
    adapter_config_ = std::move(adapter.config);
    allocate_joined();
  }

  Tensors base;
  for (const auto& [name, shape] : shapes) {
    at::Tensor& tensor = weights_.tensors[name];
    if (!tensor.defined())
      tensor = at::empty(shape, at::dtype(stays_float(name) ? at::kFloat : decoder_.type()).device(device));
    if (stored.empty()) randomise(tensor, name, architecture, random);
    base[name] = tensor;
  }
  if (!stored.empty()) copy_from(stored, base, files_.folder);
}

void Policy::allocate_trained(Shapes shapes) {
  trained_ = std::move(shapes);
  int64_t count = 0;
  for (const auto& [name, shape] : trained_) count += c10::multiply_integers(shape);
  parameters_ = at::empty({count}, at::dtype(at::kFloat).device(decoder_.device()));
  gradient_ = at::zeros_like(parameters_);
  weights_.tensors = by_name(parameters_);
  weights_.gradients = by_name(gradient_);
}

void Policy::allocate_joined() {
  for (int64_t layer = 0; layer < files_.architecture.layers; ++layer) {
    for (const std::vector<Linear>& set : joined_layers(files_.architecture, layer)) {
      int64_t count = 0;
      for (const Linear& linear : set) {
        const at::Tensor down = weights_.tensor(linear.name + kLoraDown);
        count += linear.outputs + (down.defined() ? padded_rank(down.size(0)) : 0);
      }
      const at::Tensor rows =
          at::zeros({count, set.front().inputs}, at::dtype(decoder_.type()).device(decoder_.device()));
      weights_.joined[set.front().name] = std::make_shared<JoinedMatrix>(JoinedMatrix{rows});
      int64_t first = 0;
      for (const Linear& linear : set) {
        weights_.tensors[linear.name + ".weight"] = rows.narrow(0, first, linear.outputs);
        first += linear.outputs;
      }
    }
  }
}

std::pair<int64_t, int64_t> Policy::layer_range(int64_t layer) const {
  const std::string prefix = layer_prefix(layer);
  std::pair<int64_t, int64_t> range;
  for (const auto& [name, shape] : trained_) {
    if (name > prefix && !name.starts_with(prefix)) break;
    range.second += c10::multiply_integers(shape);
    if (name < prefix) range.first = range.second;
  }
  return range;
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

Weights Policy::starting_weights() const {
  Weights start = weights_;
  start.gradients.clear();
  const bool is_new_adapter = adapter_config_ && files_.adapter.empty();
  for (const auto& [name, shape] : trained_) {
    if (is_new_adapter) {
      start.tensors.erase(name);
    } else {
      // An up matrix is scaled before its cast, and the reference must round as the policy does.
      const at::ScalarType type = name.ends_with(kLoraUp) || stays_float(name) ? at::kFloat : decoder_.type();
      start.tensors[name] = start.tensors[name].to(type, /*non_blocking=*/false, /*copy=*/true);
    }
  }
  return start;
}

void Policy::fill(const at::Tensor& buffer, const Tensors& values, const fs::path& source) const {
  require_shapes(values, trained_, source);
  for (const auto& [name, view] : by_name(buffer)) view.copy_(values.at(name));
}

SavedFiles Policy::saved(const at::Tensor& buffer) const {
  if (adapter_config_) return adapter_files(files_.architecture, {by_name(buffer), *adapter_config_});
  return {{{"model.safetensors", Layout::for_saving(files_.architecture).views(by_name(buffer))}},
          files_.configs_for("float32", /*text_only=*/true)};
}

void Policy::load(const fs::path& folder) {
  if (adapter_config_) return fill(parameters_, read_adapter(files_.architecture, folder).tensors, folder);
  copy_from(read_model_tensors(folder), by_name(parameters_), folder);
}

}  // namespace stitch
