#include "model/pass.h"

namespace stitch {
namespace {

void accumulate(Memory& sums, const Memory& terms) {
  sums.resize(terms.size());
  for (size_t i = 0; i < terms.size(); ++i)
    sums[i] = sums[i].defined() ? sums[i].add_(terms[i]) : terms[i].to(at::kFloat);
}

}  // namespace

Pass::Pass(const Network& network, const Packing& packing, std::optional<int64_t> kept_layers)
    : network_(network),
      tokens_(at::tensor(packing.tokens).to(network.decoder.device())),
      routes_(packing.routes(network.decoder)),
      runs_(packing.runs(network.decoder)),
      kept_layers_(kept_layers),
      records_(network.layers.size()) {}

void Pass::run_as_prompts() {
  is_prompts_ = true;
  run();
}

at::Tensor Pass::run_as_replies(Pass* prompts, std::vector<int64_t> counts) {
  prompts_ = prompts;
  if (prompts != nullptr) runs_.follow(prompts->runs_.counts, std::move(counts));
  return run();
}

at::Tensor Pass::run() {
  const Stream last = network_.forward(tokens_, routes_, std::bind_front(&Pass::mix, this),
                                       std::bind_front(&Pass::keep, this), kept_layers_.value_or(0));
  if (kept_layers_) last_hidden_ = last.hidden;
  return last.normed;
}

Mixed Pass::mix(int64_t layer, const Mixer& mixer, const at::Tensor& projected) const {
  // Nothing reads more than the memory of the prompts' last layer.
  const bool needs_output = !is_prompts_ || layer + 1 < std::ssize(records_);
  return mixer(projected, runs_, prompts_ != nullptr ? prompts_->records_[layer].memory : Memory(),
               needs_output);
}

void Pass::keep(int64_t layer, Activations activations) {
  // Copies, since these are a few columns of wide rows.
  const auto alone = [](const at::Tensor& low) { return low.defined() ? low.clone() : low; };
  Record& record = records_[layer];
  if (Memory memory = std::exchange(activations.mixed.memory, {}); is_prompts_)
    record.memory = std::move(memory);
  // The last layers are kept, so that their memory is free again for the first recomputation.
  if (layer + kept_layers_.value_or(0) >= std::ssize(records_)) {
    activations.mixed_low = alone(activations.mixed_low);
    activations.fed.note = alone(activations.fed.note);
    record.activations = std::move(activations);
  } else if (kept_layers_) {
    record.activations = {.input = {activations.input.hidden}, .fed = {.note = alone(activations.fed.note)}};
  }
}

void Pass::recompute(int64_t layer) {
  records_[layer].memory.clear();
  Activations& made = records_[layer].activations;
  const at::Tensor note = made.fed.note;
  made = network_.activate(layer, network_.layers[layer].input_norm()(made.input.hidden),
                           std::bind_front(&Pass::mix, this),
                           {.routes = routes_, .needs_output = false, .needs_backward = true});
  made.fed.note = note;
}

int64_t Pass::backward(const at::Tensor& gradient, const LayerListener& done) {
  const std::vector<Layer>& layers = network_.layers;
  const int64_t tokens = tokens_.size(0);
  const auto first_columns = [&](const at::Tensor& wide) {
    return wide.narrow(1, 0, network_.decoder.architecture().hidden_size);
  };
  at::Tensor outer;
  if (gradient.defined()) {
    outer = layers.back().blank_gradient(tokens);
    network_.norm.backward(std::exchange(last_hidden_, {}), gradient, {}, first_columns(outer));
  }
  for (int64_t layer = std::ssize(layers) - 1; layer >= 0; --layer) {
    Record& record = records_[layer];
    if (!record.activations.projected.defined()) recompute(layer);
    const at::Tensor inner = layers[std::max<int64_t>(layer - 1, 0)].blank_gradient(tokens);
    const Memory of_earlier =
        layers[layer].backward(record.activations, outer, record.of_memory, first_columns(inner));
    if (prompts_ != nullptr) accumulate(prompts_->records_[layer].of_memory, of_earlier);
    record = {};
    outer = inner;
    if (done) done(layer);
  }
  if (const at::Tensor& table = network_.embedding.gradient; table.defined()) {
    network_.decoder.shard().embed_backward(table, tokens_, first_columns(outer));
  }
  return tokens * (std::ssize(layers) - kept_layers_.value_or(0));
}

}  // namespace stitch
