#include "rollout/engine/kv_cache.h"

#include "model/layers/delta_net.h"
#include "model/layers/paged_attention.h"
#include "model/micro_batches.h"
#include "model/packing.h"

namespace stitch {
namespace {

constexpr int64_t kTokensAtOnce = 8192;  // Unless one fill is longer.
constexpr double kWorkingLayers = 1.25;

}  // namespace

KvCache::KvCache(const Network& network, int64_t pages, int64_t states) : network_(network) {
  const Decoder& decoder = network.decoder;
  const Architecture& model = decoder.architecture();
  const at::TensorOptions options = at::dtype(decoder.type()).device(decoder.device());
  const at::Tensor block = at::empty(
      {model.layers - model.recurrent_layers(), pages, model.kv_heads, 2, kPageTokens, model.head_dim},
      options);
  for (int64_t paged = 0; const LayerKind& kind : model.kinds)
    layers_.push_back(kind.recurrent ? DeltaNet::empty_memory(model.delta_net, states, options)
                                     : Memory{block[paged++]});
}

double KvCache::state_bytes(const Decoder& decoder) {
  const DeltaNetShape& net = decoder.architecture().delta_net;
  const size_t bytes =
      net.state() * sizeof(float) + (net.taps - 1) * net.channels() * at::elementSize(decoder.type());
  return static_cast<double>(decoder.architecture().recurrent_layers() * bytes);
}

double KvCache::page_bytes(const Decoder& decoder) {
  const Architecture& model = decoder.architecture();
  return static_cast<double>(2 * kPageTokens * (model.layers - model.recurrent_layers()) * model.kv_heads *
                             model.head_dim * at::elementSize(decoder.type()));
}

double KvCache::filling_bytes(const Decoder& decoder, int64_t tokens) {
  return (kWorkingLayers * decoder.activation_bytes() + decoder.scratch_bytes()) *
         static_cast<double>(std::max(tokens, kTokensAtOnce));
}

void KvCache::prepare(const Burst& burst) const {
  for (const auto run : greedy_cuts(std::span(burst.fills), &Fill::tokens, kTokensAtOnce)) fill(run);
  if (burst.copies.empty()) return;
  std::vector<int64_t> pairs;
  for (const auto& [from, to] : burst.copies) pairs.insert(pairs.end(), {from, to});
  const auto places = at::tensor(pairs).view({-1, 2}).to(network_.decoder.device()).unbind(1);
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    if (!network_.decoder.architecture().kinds[layer].recurrent) continue;
    for (const at::Tensor& states : layers_[layer])
      states.index_copy_(0, places[1], states.index_select(0, places[0]));
  }
}

void KvCache::fill(std::span<const Fill> fills) const {
  Packing packing;
  std::vector<int> slots;
  std::vector<int64_t> states;
  for (const Fill& fill : fills) {
    packing.append(fill.tokens, 0, fill.routes);
    slots.insert(slots.end(), fill.slots.begin(), fill.slots.end());
    states.push_back(fill.state);
  }
  const Decoder& decoder = network_.decoder;
  const CachePlaces places{at::tensor(slots).to(decoder.device()), at::tensor(states).to(decoder.device())};
  const PackedRuns runs = packing.runs(decoder);
  network_.forward(at::tensor(packing.tokens).to(decoder.device()), packing.routes(decoder),
                   [&](int64_t layer, const Mixer& mixer, const at::Tensor& projected) {
                     const Mixed mixed =
                         mixer(projected, runs, {}, /*needs_output=*/layer + 1 < std::ssize(layers_));
                     mixer.store(mixed.memory, layers_[layer], places);
                     return Mixed{mixed.output};
                   });
}

}  // namespace stitch
