#include "rollout/engine/kv_cache.h"

#include "model/layers/paged_attention.h"
#include "model/micro_batches.h"
#include "model/pass.h"

namespace stitch {
namespace {

constexpr int64_t kTokensAtOnce = 8192;  // Unless one fill is longer.
constexpr double kWorkingLayers = 1.25;

}  // namespace

KvCache::KvCache(const Network& network, int64_t pages) : network_(network) {
  const Decoder& decoder = network.decoder;
  const Architecture& model = decoder.architecture();
  layers_ = at::empty({model.layers, pages, model.kv_heads, 2, kPageTokens, model.head_dim},
                      at::dtype(decoder.type()).device(decoder.device()))
                .unbind();
}

double KvCache::page_bytes(const Decoder& decoder) {
  const Architecture& model = decoder.architecture();
  return static_cast<double>(2 * kPageTokens * model.layers * model.kv_heads * model.head_dim *
                             at::elementSize(decoder.type()));
}

double KvCache::filling_bytes(const Decoder& decoder, int64_t tokens) {
  return kWorkingLayers * decoder.activation_bytes() * static_cast<double>(std::max(tokens, kTokensAtOnce));
}

void KvCache::fill(std::span<const Fill> fills) const {
  for (const auto run : greedy_cuts(fills, &Fill::tokens, kTokensAtOnce)) fill_at_once(run);
}

void KvCache::fill_at_once(std::span<const Fill> fills) const {
  Packing packing;
  std::vector<int> all_slots;
  for (const Fill& fill : fills) {
    packing.append(fill.tokens, 0);
    all_slots.insert(all_slots.end(), fill.slots.begin(), fill.slots.end());
  }
  const at::Device device = network_.decoder.device();
  const at::Tensor slots = at::tensor(all_slots).to(device);
  const Rotation rotation = network_.decoder.rotation(at::tensor(packing.positions).to(device));
  const PackedAttention attention(Runs::of_own(packing.counts), device);
  network_.forward(at::tensor(packing.tokens).to(device), [&](int64_t layer, const at::Tensor& projected) {
    const Heads heads = network_.layers[layer].splitter()(projected, rotation);
    store_in_cache(layers_[layer], slots, heads.keys, heads.values);
    return layer + 1 < std::ssize(layers_) ? attention(heads).output : at::Tensor();
  });
}

}  // namespace stitch
