#include "model/decoder.h"

namespace stitch {
namespace {

constexpr const char* kEmbedding = "model.embed_tokens.weight";
constexpr int64_t kLowColumns = 1024;  // Seven adapters of rank 128, and attention's sums.

}  // namespace

Decoder::Decoder(Architecture architecture, at::Device device, at::ScalarType type)
    : architecture_(std::move(architecture)),
      type_(type),
      frequencies_(at::tensor(architecture_.rope.frequencies).to(device)) {}

Rotation Decoder::rotation(const at::Tensor& positions) const {
  const at::Tensor angles = positions.view({-1, 1, 1}) * frequencies_;
  Rotation rotation{angles.cos(), angles.sin()};
  if (const double amplitude = architecture_.rope.amplitude; amplitude != 1) {
    rotation = {rotation.cosines * amplitude, rotation.sines * amplitude};
  }
  return rotation;
}

double Decoder::activation_bytes() const {
  const Architecture& model = architecture_;
  const int64_t heads = (3 * model.heads + 4 * model.kv_heads) * model.head_dim;
  return static_cast<double>((4 * model.hidden_size + heads + 3 * model.intermediate_size + kLowColumns) *
                             at::elementSize(type_));
}

Network::Network(const Decoder& decoder, const Weights& weights)
    : decoder(decoder),
      embedding{weights.tensor(kEmbedding), weights.gradient(kEmbedding)},
      norm{weights.parameter("model.norm.weight", decoder.type()), decoder.architecture().norm_epsilon},
      head(weights.parameter(decoder.architecture().tied_embeddings ? kEmbedding : "lm_head.weight",
                             decoder.type())) {
  for (int64_t index = 0; index < decoder.architecture().layers; ++index) {
    layers.emplace_back(decoder.architecture(), weights, index, decoder.type());
  }
}

Stream Network::forward(const at::Tensor& tokens, const Attend& attend, const Keep& keep) const {
  Stream stream = layers.front().input_norm()(embedding.value.index_select(0, tokens).to(decoder.type()));
  for (int64_t index = 0; index < std::ssize(layers) && stream.hidden.defined(); ++index) {
    const Layer& layer = layers[index];
    Activations made =
        layer.activate(stream, [&](const at::Tensor& projected) { return attend(index, projected); });
    const Norm& next = index + 1 < std::ssize(layers) ? layers[index + 1].input_norm() : norm;
    stream = made.attended.defined() ? layer.finish(made, next) : Stream();
    if (keep) keep(std::move(made));
  }
  return stream;
}

}  // namespace stitch
