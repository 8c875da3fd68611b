#include "model/architectures/partition.h"

#include <ATen/ceil_div.h>

#include "common/text.h"

namespace stitch {
namespace {

bool ends_with_any(const std::string& name, std::initializer_list<const char*> endings) {
  return std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

std::string layer_of(std::string name) {
  for (const std::string_view ending : {kLoraDown, kLoraUp, ".weight", ".bias"}) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  return name;
}

int64_t share(int64_t heads, int64_t shards) { return at::ceil_div(heads, shards); }

}  // namespace

std::string obstacle_to_split(const Architecture& whole, int64_t shards) {
  const bool has_mlp = whole.sparse_layers() < whole.layers;
  for (const auto& [count, what] : {std::pair{whole.heads, "attention heads"},
                                    {whole.delta_net.value_heads, "value heads of Gated DeltaNet"},
                                    {has_mlp ? whole.intermediate_size : 0, "channels of an MLP"},
                                    {whole.experts.shared_size, "channels of the shared expert"}}) {
    if (count % shards != 0) return cat("it does not divide the ", count, " ", what);
  }
  for (const auto& [count, what] : {std::pair{whole.kv_heads, "key-value heads"},
                                    {whole.delta_net.key_heads, "key heads of Gated DeltaNet"}}) {
    if (count % shards != 0 && shards % count != 0)
      return cat("it neither divides the ", count, " ", what, " nor is a multiple of them");
  }
  if (whole.experts.size % (shards * kGroupedStep) != 0)
    return cat("it does not divide an expert's ", whole.experts.size, " channels into multiples of ",
               kGroupedStep);
  return shards > whole.vocabulary ? "it exceeds the vocabulary" : "";
}

std::vector<int64_t> Cut::shape_of_part(at::IntArrayRef whole) const {
  std::vector<int64_t> shape = whole.vec();
  int64_t& size = shape[at::maybe_wrap_dim(dimension, std::ssize(shape))] = 0;
  for (const Span& span : spans) size += span.count;
  return shape;
}

std::vector<int64_t> Cut::shape_of_whole(at::IntArrayRef part) const {
  std::vector<int64_t> shape = part.vec();
  shape[at::maybe_wrap_dim(dimension, std::ssize(shape))] = whole_size;
  return shape;
}

std::vector<at::Tensor> Cut::spans_of(const at::Tensor& part) const {
  std::vector<at::Tensor> views;
  views.reserve(spans.size());
  int64_t first = 0;
  for (const Span& span : spans)
    views.push_back(part.narrow(dimension, std::exchange(first, first + span.count), span.count));
  return views;
}

void Cut::take(const at::Tensor& whole, const at::Tensor& part) const {
  const std::vector<at::Tensor> views = spans_of(part);
  for (size_t i = 0; i < spans.size(); ++i)
    views[i].copy_(whole.narrow(dimension, spans[i].first, spans[i].count));
}

bool Cut::is_shared() const {
  return std::ranges::any_of(spans, [](const Span& span) { return span.holders > 1; });
}

Partition::Partition(Architecture whole, int64_t index, int64_t count)
    : whole_(std::move(whole)), own_(whole_), index_(index), count_(count) {
  for (int64_t* size : {&own_.heads, &own_.kv_heads, &own_.intermediate_size, &own_.delta_net.key_heads,
                        &own_.delta_net.value_heads, &own_.experts.size, &own_.experts.shared_size})
    *size = share(*size, count);
  own_.vocabulary = vocabulary().count;
}

/// No shard has more than the first.
Span Partition::vocabulary() const {
  const int64_t first = share(whole_.vocabulary * index_, count_);
  return {first, share(whole_.vocabulary * (index_ + 1), count_) - first};
}

Cut Partition::heads(int64_t dimension,
                     const std::vector<std::pair<int64_t, int64_t>>& counts_and_widths) const {
  Cut cut{dimension};
  for (const auto& [heads, width] : counts_and_widths) {
    const int64_t holders = share(count_, heads);
    cut.spans.push_back({cut.whole_size + heads * index_ / count_ * width, share(heads, count_) * width,
                         holders, index_ % holders == 0});
    cut.whole_size += heads * width;
  }
  return cut;
}

std::optional<Cut> Partition::outputs_of(const std::string& layer, int64_t dimension) const {
  const DeltaNetShape& net = whole_.delta_net;
  const std::pair keys(net.key_heads, net.key_dim);
  const std::pair values(net.value_heads, net.value_dim);
  const auto is = [&](auto... names) { return ends_with_any(layer, {names...}); };
  if (is("embed_tokens", "lm_head")) return Cut{dimension, whole_.vocabulary, {vocabulary()}};
  if (is(".q_proj"))
    return heads(dimension, {{whole_.heads, (whole_.gated_attention ? 2 : 1) * whole_.head_dim}});
  if (is(".k_proj", ".v_proj")) return heads(dimension, {{whole_.kv_heads, whole_.head_dim}});
  if (is(".in_proj_qkv")) return heads(dimension, {keys, keys, values});
  if (is(".conv1d")) return heads(0, {keys, keys, values});
  if (is(".in_proj_z")) return heads(dimension, {values});
  if (is(".in_proj_a", ".in_proj_b", ".A_log", ".dt_bias")) return heads(dimension, {{net.value_heads, 1}});
  if (is("mlp.gate_proj", "mlp.up_proj")) return heads(dimension, {{whole_.intermediate_size, 1}});
  if (is("shared_expert.gate_proj", "shared_expert.up_proj"))
    return heads(dimension, {{whole_.experts.shared_size, 1}});
  if (is(kExpertsGateUp)) return heads(dimension, {{whole_.experts.size, 1}, {whole_.experts.size, 1}});
  return std::nullopt;
}

std::optional<Cut> Partition::inputs_of(const std::string& layer) const {
  if (layer.ends_with(".o_proj")) return heads(-1, {{whole_.heads, whole_.head_dim}});
  if (layer.ends_with(".out_proj"))
    return heads(-1, {{whole_.delta_net.value_heads, whole_.delta_net.value_dim}});
  if (layer.ends_with("mlp.down_proj")) return heads(-1, {{whole_.intermediate_size, 1}});
  if (layer.ends_with("shared_expert.down_proj")) return heads(-1, {{whole_.experts.shared_size, 1}});
  if (layer.ends_with(kExpertsDown)) return heads(-1, {{whole_.experts.size, 1}});
  return std::nullopt;
}

Cut Partition::cut(const std::string& name, at::IntArrayRef shape) const {
  const std::string layer = layer_of(name);
  std::optional<Cut> cut;
  if (!name.ends_with(kLoraDown)) cut = outputs_of(layer, shape.size() == 1 ? -1 : -2);
  if (!cut && !name.ends_with(kLoraUp) && !name.ends_with(".bias")) cut = inputs_of(layer);
  return cut.value_or(Cut{0, shape[0], {{0, shape[0], count_, index_ == 0}}});
}

Shapes Partition::own_shapes(Shapes whole) const {
  for (auto& [name, shape] : whole) shape = cut(name, shape).shape_of_part(shape);
  return whole;
}

bool is_bias_of_sum(const std::string& name) {
  return ends_with_any(name, {".o_proj.bias", ".down_proj.bias"});
}

bool has_whole_gradient(const std::string& name) {
  return is_bias_of_sum(name) || ends_with_any(name, {"layernorm.weight", "model.norm.weight"});
}

}  // namespace stitch
