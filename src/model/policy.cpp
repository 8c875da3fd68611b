#include "model/policy.h"

#include "common/text.h"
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

/// Throws UserError, naming the folder, unless it has tensors of these shapes.
Tensors read_checked(const fs::path& folder, const Shapes& shapes) {
  Tensors stored = read_model_tensors(folder);
  require_shapes(stored, StoredLayout::of(stored).stored_shapes(shapes), folder);
  return stored;
}

/// The files are mapped, so nothing but the part is read from them.
void read_part(const Tensors& stored, const StoredLayout& layout, const std::string& name, const Cut& cut,
               const at::Tensor& part) {
  for (const Piece& piece : layout.pieces(name, part.sizes())) {
    Cut of_piece = cut;
    if (piece.half) of_piece.spans.resize(1);  // Each half is a tensor of its own, and is cut like the first.
    of_piece.take(stored.at(piece.stored_name), piece.of(part));
  }
}

}  // namespace

void require_split(const ModelOptions& options, const Architecture& whole, int64_t shards) {
  if (const std::string obstacle = obstacle_to_split(whole, shards); !obstacle.empty())
    options.section.reject("tensor_parallel", cat(shards, " does not suit the model: ", obstacle));
}

Policy::Policy(ModelFiles files, const ModelOptions& options, at::Device device, const Random& random,
               ShardPlace place)
    : files_(std::move(files)),
      decoder_(files_.architecture, device, compute_type(options, device), std::move(place)) {
  const Architecture& architecture = files_.architecture;
  require_split(options, architecture, decoder_.shard().count());
  const Shapes shapes = parameter_shapes(architecture);
  const Tensors stored = files_.folder.empty() ? Tensors() : read_checked(files_.folder, shapes);

  if (options.lora.rank == 0) {
    allocate_trained(shapes);
  } else {
    Adapter adapter = files_.adapter.empty() ? new_adapter(architecture, options.lora, random)
                                             : read_adapter(architecture, files_.adapter);
    allocate_trained(shapes_of(adapter.tensors));
    fill(parameters_, values_in(adapter.tensors, files_.adapter));
    weights_.lora_scale = adapter.scale();
    adapter.config["base_model_name_or_path"] = files_.name.empty() ? Json() : Json(files_.name);
    adapter_config_ = std::move(adapter.config);
    allocate_joined();
  }

  const StoredLayout layout = StoredLayout::of(stored);
  const Source draw = [&](const std::string& name, const at::Tensor& whole) {
    randomise(whole, name, architecture, random);
  };
  for (const auto& [name, shape] : decoder_.shard().own_shapes(shapes)) {
    at::Tensor& tensor = weights_.tensors[name];
    if (!tensor.defined())
      tensor = at::empty(shape, at::dtype(stays_float(name) ? at::kFloat : decoder_.type()).device(device));
    stored.empty() ? fill_part(name, tensor, draw)
                   : read_part(stored, layout, name, decoder_.shard().cut(name, shape), tensor);
  }
}

void Policy::allocate_trained(Shapes shapes) {
  whole_shapes_ = std::move(shapes);
  trained_ = decoder_.shard().own_shapes(whole_shapes_);
  int64_t count = 0;
  for (const auto& [name, shape] :
       Partition(files_.architecture, 0, decoder_.shard().count()).own_shapes(whole_shapes_))
    count += room_[name] = c10::multiply_integers(shape);
  parameters_ = at::zeros({count}, at::dtype(at::kFloat).device(decoder_.device()));
  gradient_ = at::zeros_like(parameters_);
  weights_.tensors = by_name(parameters_);
  weights_.gradients = by_name(gradient_);
}

void Policy::allocate_joined() {
  for (int64_t layer = 0; layer < files_.architecture.layers; ++layer) {
    for (const std::vector<Linear>& set : joined_layers(decoder_.architecture(), layer)) {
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
  for (const auto& [name, room] : room_) {
    if (name > prefix && !name.starts_with(prefix)) break;
    range.second += room;
    if (name < prefix) range.first = range.second;
  }
  return range;
}

Tensors Policy::by_name(const at::Tensor& buffer) const {
  Tensors views;
  int64_t offset = 0;
  for (const auto& [name, shape] : trained_) {
    views[name] = buffer.narrow(0, offset, c10::multiply_integers(shape)).view(shape);
    offset += room_.at(name);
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

std::map<std::string, std::string> Policy::saved_texts() const {
  if (adapter_config_) return {{kAdapterConfigFile, dump(*adapter_config_, 2) + "\n"}};
  return files_.configs_for("float32", /*text_only=*/true);
}

Tensors Policy::as_stored(const Tensors& parameters) const {
  return adapter_config_ ? with_peft_names(files_.architecture, parameters)
                         : StoredLayout::for_saving(files_.architecture).views(parameters);
}

Policy::Source Policy::weights_in(const fs::path& folder) const {
  if (adapter_config_) return values_in(read_adapter(files_.architecture, folder).tensors, folder);
  Tensors stored = read_checked(folder, whole_shapes_);
  return [layout = StoredLayout::of(stored), stored](const std::string& name, const at::Tensor& whole) {
    for (const auto& [stored_name, view] : layout.views({{name, whole}})) view.copy_(stored.at(stored_name));
  };
}

Policy::Source Policy::values_in(Tensors values, const fs::path& file) const {
  require_shapes(values, whole_shapes_, file);
  return [values = std::move(values)](const std::string& name, const at::Tensor& whole) {
    whole.copy_(values.at(name));
  };
}

void Policy::fill(const at::Tensor& buffer, const Source& source) const {
  for (const auto& [name, part] : by_name(buffer)) fill_part(name, part, source);
}

void Policy::fill_part(const std::string& name, const at::Tensor& part, const Source& source) const {
  if (decoder_.shard().count() == 1) return source(name, part);
  const Cut cut = decoder_.shard().cut(name, part.sizes());
  const at::Tensor whole = part.new_empty(cut.shape_of_whole(part.sizes()));
  source(name, whole);
  cut.take(whole, part);
}

}  // namespace stitch
