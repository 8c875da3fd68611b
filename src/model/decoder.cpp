#include "model/decoder.h"

namespace stitch {
namespace {

constexpr int64_t kLowColumns = 1024;  // Seven adapters of rank 128, and attention's sums.
constexpr int64_t kDeltaCopies =
    32;  // Of a token's values in float32, as the chunked rule's graph holds them.

}  // namespace

Decoder::Decoder(Architecture whole, at::Device device, at::ScalarType type, ShardPlace place)
    : shard_(std::move(whole), std::move(place)),
      type_(type),
      frequencies_(at::tensor(architecture().rope.frequencies).to(device)) {}

Rotation Decoder::rotation(const at::Tensor& positions) const {
  const at::Tensor angles = positions.view({-1, 1, 1}) * frequencies_;
  Rotation rotation{angles.cos(), angles.sin()};
  if (const double amplitude = architecture().rope.amplitude; amplitude != 1) {
    rotation = {rotation.cosines * amplitude, rotation.sines * amplitude};
  }
  return rotation;
}

double Decoder::activation_bytes() const {
  const Architecture& model = architecture();
  const int64_t heads =
      ((model.gated_attention ? 6 : 3) * model.heads + (model.gated_attention ? 6 : 4) * model.kv_heads) *
      model.head_dim;
  const int64_t mixer = std::max(heads, model.delta_net.channels() + 3 * model.delta_net.values());
  const ExpertsShape& experts = model.experts;
  const int64_t sparse = experts.count == 0
                             ? 0
                             : experts.chosen * (model.hidden_size + 4 * experts.size) + 4 * experts.count +
                                   3 * experts.shared_size + 2 * model.hidden_size;
  return static_cast<double>(
      (4 * model.hidden_size + mixer + std::max(3 * model.intermediate_size, sparse) + kLowColumns) *
      at::elementSize(type_));
}

double Decoder::scratch_bytes() const {
  const DeltaNetShape& net = architecture().delta_net;
  return static_cast<double>(kDeltaCopies * net.value_heads *
                             std::max({net.key_dim, net.value_dim, kChunkTokens}) * sizeof(float));
}

Network::Network(const Decoder& decoder, const Weights& weights)
    : decoder(decoder),
      embedding{weights.tensor(kEmbedding), weights.gradient(kEmbedding)},

      head(weights.parameter(decoder.architecture().tied_embeddings ? kEmbedding : "lm_head.weight",
                             decoder.type())) {
  const Weights own = decoder.shard().own_terms(weights);
  norm = norm_of(decoder.architecture(), own, "model.norm", decoder.type());
  for (int64_t index = 0; index < decoder.architecture().layers; ++index) {
    layers.emplace_back(decoder.shard(), own, index, decoder.type());
  }
}

at::Tensor Network::logits(const at::Tensor& normed) const {
  const Shard& shard = decoder.shard();
  return shard.join({1, shard.whole().vocabulary, {shard.vocabulary()}}, at::linear(normed, head.value));
}

Activations Network::activate(int64_t layer, const Stream& input, const Mix& mix, Feed feed) const {
  if (feed.routes.defined()) feed.routes = feed.routes.select(1, layer);
  return layers[layer](input, std::bind_front(std::cref(mix), layer), feed);
}

Stream Network::forward(const at::Tensor& tokens, const at::Tensor& routes, const Mix& mix, const Keep& keep,
                        int64_t kept_layers) const {
  const int64_t count = std::ssize(layers);
  Stream stream = layers.front().input_norm()(decoder.shard().embed(embedding.value, tokens, decoder.type()));
  for (int64_t index = 0; index < count && stream.hidden.defined(); ++index) {
    Activations made =
        activate(index, stream, mix,
                 {.routes = routes, .needs_backward = index + kept_layers >= count, .is_sampling = !keep});
    const Norm& next = index + 1 < count ? layers[index + 1].input_norm() : norm;
    stream =
        made.fed.output.defined() ? next(made.middle.hidden, std::exchange(made.fed.output, {})) : Stream();
    if (keep) keep(index, std::move(made));
  }
  return stream;
}

}  // namespace stitch
