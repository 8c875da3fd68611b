#include "model/layer.h"

#include "model/layers/delta_net.h"
#include "model/layers/experts.h"
#include "model/layers/self_attention.h"

namespace stitch {

Layer::Layer(const Shard& shard, const Weights& weights, int64_t index, at::ScalarType type)
    : shard_(shard),
      input_norm_(norm_of(shard.own(), weights, layer_prefix(index) + "input_layernorm", type)),
      into_mixer_(weights, names_of(joined_layers(shard.own(), index)[0]), type),
      out_of_mixer_(weights, names_of(joined_layers(shard.own(), index)[1]), type),
      middle_norm_(norm_of(shard.own(), weights, layer_prefix(index) + "post_attention_layernorm", type)) {
  const Architecture& architecture = shard.own();
  const std::string name = layer_prefix(index);
  if (architecture.kinds[index].recurrent) {
    mixer_ = std::make_shared<DeltaNet>(architecture, weights, name, type);
  } else {
    mixer_ = std::make_shared<SelfAttention>(architecture, weights, name, type);
  }
  if (architecture.kinds[index].sparse) {
    feed_forward_ = std::make_shared<Experts>(architecture, weights, name, type);
  } else {
    feed_forward_ = std::make_shared<Mlp>(weights, name + "mlp.", type);
  }
}

Activations Layer::operator()(const Stream& input, const Mix& mix, const Feed& feed) const {
  Activations made{input, into_mixer_(input.normed)};
  made.mixed = mix(*mixer_, into_mixer_.outputs(made.projected));
  if (!made.mixed.output.defined()) return made;
  // The gaps hold the adapters' low-rank values, which only a backward pass reads.
  const auto sum = [&](const at::Tensor& term) {
    return feed.is_sampling ? shard_.sum_with_gaps(term) : shard_.sum(term);
  };
  const at::Tensor branch = out_of_mixer_(made.mixed.output);
  made.mixed_low = out_of_mixer_.low(branch);
  made.middle = middle_norm_(input.hidden, sum(out_of_mixer_.outputs(branch)));
  made.fed = (*feed_forward_)(made.middle.normed, feed);
  if (feed.needs_output) made.fed.output = sum(made.fed.output);
  return made;
}

Memory Layer::backward(const Activations& activations, const at::Tensor& gradient, const Memory& of_memory,
                       const at::Tensor& result) const {
  const auto& [input, projected, mixed, mixed_low, middle, fed] = activations;
  const int64_t tokens = projected.size(0);
  at::Tensor residual;
  at::Tensor of_mixed;
  if (gradient.defined()) {
    const at::Tensor of_normed = shard_.sum(fed.backward(gradient, fed.note));
    const at::Tensor of_middle = out_of_mixer_.blank(tokens);
    residual = out_of_mixer_.outputs(of_middle);
    middle_norm_.backward(middle.hidden, of_normed, gradient.narrow(1, 0, residual.size(1)), residual);
    of_mixed = out_of_mixer_.backward(of_middle, mixed.output, mixed_low);
  }
  const at::Tensor of_projected = into_mixer_.blank(tokens);
  Memory of_earlier = mixed.backward(of_mixed, of_memory, into_mixer_.outputs(of_projected));
  input_norm_.backward(
      input.hidden, shard_.sum(into_mixer_.backward(of_projected, input.normed, into_mixer_.low(projected))),
      residual, result);
  return of_earlier;
}

}  // namespace stitch
