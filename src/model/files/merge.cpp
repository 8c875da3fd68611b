#include "model/files/merge.h"

#include <iomanip>

#include "common/text.h"
#include "model/files/adapter.h"
#include "model/files/layout.h"

namespace stitch {
namespace {

std::vector<std::vector<std::string>> shards_of(const Tensors& tensors, std::optional<at::ScalarType> type,
                                                size_t shard_bytes) {
  std::vector<std::vector<std::string>> shards;
  size_t bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t size = tensor.numel() * at::elementSize(type.value_or(tensor.scalar_type()));
    if (shards.empty() || bytes + size > shard_bytes) {
      shards.emplace_back();
      bytes = 0;
    }
    shards.back().push_back(name);
    bytes += size;
  }
  return shards;
}

std::string shard_name(size_t index, size_t count) {
  if (count == 1) return "model.safetensors";
  return cat(std::setfill('0'), "model-", std::setw(5), index + 1, "-of-", std::setw(5), count,
             ".safetensors");
}

double squared_norm(const at::Tensor& values) { return values.square().sum(at::kDouble).item<double>(); }

/// The adapter's matrices, whose product is what it adds to a stored tensor.
struct Factors {
  at::Tensor up;
  at::Tensor down;
};

std::map<std::string, Factors> factors_of(const Architecture& architecture, const Adapter& adapter,
                                          const StoredLayout& layout) {
  std::map<std::string, Factors> factors;
  for (const auto& [name, shape] : linear_layers(architecture)) {
    if (adapter.tensors.contains(name + kLoraUp))
      factors[layout.stored_name(name + ".weight")] = {adapter.tensors.at(name + kLoraUp),
                                                       adapter.tensors.at(name + kLoraDown)};
  }
  for (const auto& [name, shape] : expert_stacks(architecture)) {
    if (!adapter.tensors.contains(name + kLoraUp)) continue;
    const auto [down, up] = factors_by_expert(adapter.tensors, name, shape[0]);
    for (const Piece& piece : layout.pieces(name, shape))
      factors[piece.stored_name] = {piece.of(up), piece.expert ? down[*piece.expert] : down};
  }
  return factors;
}

}  // namespace

bool is_processor_file(const std::string& name) {
  return name == "preprocessor_config.json" || name == "video_preprocessor_config.json" ||
         name == "processor_config.json";
}

Merged write_merged(const ModelFiles& files, const fs::path& folder, std::optional<at::ScalarType> type,
                    size_t shard_bytes) {
  const Tensors stored = read_model_tensors(files.folder);
  const Adapter adapter =
      files.adapter.empty() ? Adapter{{}, Json::object()} : read_adapter(files.architecture, files.adapter);
  const StoredLayout layout = StoredLayout::of(stored);
  const auto factors = factors_of(files.architecture, adapter, layout);
  double change = 0;
  double rounding = 0;
  const auto merged = [&](const std::string& name) {
    const at::Tensor& base = stored.at(name);
    const at::ScalarType wanted = base.is_floating_point() && !stays_float(name)
                                      ? type.value_or(base.scalar_type())
                                      : base.scalar_type();
    if (!factors.contains(name)) return base.to(wanted);
    const auto& [up, down] = factors.at(name);
    const at::Tensor delta = up.to(at::kFloat).matmul(down.to(at::kFloat)) * adapter.scale();
    at::Tensor sum = (base.to(at::kFloat) + delta).to(wanted);
    change += squared_norm(delta);
    rounding += squared_norm(sum.to(at::kFloat) - base.to(at::kFloat) - delta);
    return sum;
  };

  const auto shards = shards_of(stored, type, shard_bytes);
  std::map<std::string, std::string> places;
  size_t bytes = 0;
  for (size_t index = 0; index < shards.size(); ++index) {
    Tensors tensors;
    for (const std::string& name : shards[index]) {
      bytes += (tensors[name] = merged(name)).nbytes();
      places[name] = shard_name(index, shards.size());
    }
    write_safetensors(folder / shard_name(index, shards.size()), tensors);
  }

  const at::ScalarType main_type = type.value_or(stored.at(layout.stored_name(kEmbedding)).scalar_type());
  Merged result{main_type == at::kBFloat16 ? "bfloat16" : main_type == at::kHalf ? "float16" : "float32"};
  if (change > 0) result.rounding_share = std::sqrt(rounding / change);
  SavedFiles texts{{}, files.configs_for(result.type, /*text_only=*/false)};
  for (const auto& entry : fs::directory_iterator(files.folder)) {
    if (const std::string name = entry.path().filename(); is_processor_file(name))
      texts.texts[name] = read_file(entry);
  }
  if (shards.size() > 1)
    texts.texts["model.safetensors.index.json"] =
        dump({{"metadata", {{"total_size", bytes}}}, {"weight_map", places}}, 2) + "\n";
  texts.write(folder);
  return result;
}

}  // namespace stitch
