#include "model/pass.h"

namespace stitch {
namespace {

void accumulate(at::Tensor& sum, const at::Tensor& term) {
  sum = sum.defined() ? sum.add_(term) : term.to(at::kFloat);
}

}  // namespace

void Packing::append(std::span<const int64_t> run, int64_t first_position) {
  tokens.insert(tokens.end(), run.begin(), run.end());
  for (int64_t i = 0; i < std::ssize(run); ++i) positions.push_back(first_position + i);
  counts.push_back(std::ssize(run));
}

Pass::Pass(const Network& network, const Packing& packing, std::optional<int64_t> kept_layers)
    : network_(network),
      counts_(packing.counts),
      tokens_(at::tensor(packing.tokens).to(network.decoder.device())),
      rotation_(network.decoder.rotation(at::tensor(packing.positions).to(tokens_.device()))),
      own_attention_(Runs::of_own(counts_), tokens_.device()),
      kept_layers_(kept_layers),
      records_(network.layers.size()) {}

void Pass::run_as_prompts() {
  is_prompts_ = true;
  run();
}

at::Tensor Pass::run_as_replies(Pass* prompts, std::vector<int64_t> counts) {
  prompts_ = prompts;
  if (prompts != nullptr)
    prompt_attention_.emplace(Runs{std::move(counts), prompts->counts_}, tokens_.device());
  return run();
}

at::Tensor Pass::run() {
  int64_t layer = 0;
  const Stream last = network_.forward(tokens_, std::bind_front(&Pass::attend, this),
                                       [&](Activations made) { keep(layer++, std::move(made)); });
  if (kept_layers_) last_hidden_ = last.hidden;
  return last.normed;
}

at::Tensor Pass::attend(int64_t layer, const at::Tensor& projected) {
  Record& record = records_[layer];
  record.heads = network_.layers[layer].splitter()(projected, rotation_);
  if (is_prompts_ && layer + 1 == std::ssize(records_))
    return {};  // Nothing reads more than its keys and values.
  Attended attended = own_attention_(record.heads);
  if (prompt_attention_) attended = merge(attended, (*prompt_attention_)(with_prompt_keys(layer)));
  record.logs = attended.logs;
  return attended.output;
}

Heads Pass::with_prompt_keys(int64_t layer) const {
  const Heads& theirs = prompts_->records_[layer].heads;
  return {records_[layer].heads.queries, theirs.keys, theirs.values};
}

void Pass::keep(int64_t layer, Activations activations) {
  // Copies, since these are a few columns of wide rows.
  const auto alone = [](const at::Tensor& low) { return low.defined() ? low.clone() : low; };
  Record& record = records_[layer];
  // The last layers are kept, so that their memory is free again for the first recomputation.
  if (layer + kept_layers_.value_or(0) >= std::ssize(records_)) {
    activations.attended_low = alone(activations.attended_low);
    activations.gated_low = alone(activations.gated_low);
    record.activations = std::move(activations);
    return;
  }
  record = {.heads = is_prompts_ ? Heads{.keys = record.heads.keys, .values = record.heads.values} : Heads{}};
  if (kept_layers_)
    record.activations = {.input = {activations.input.hidden}, .gated_low = alone(activations.gated_low)};
}

void Pass::recompute(int64_t layer) {
  const Layer& block = network_.layers[layer];
  Activations& made = records_[layer].activations;
  const at::Tensor gated_low = made.gated_low;
  made = block.activate(block.input_norm()(made.input.hidden), std::bind_front(&Pass::attend, this, layer));
  made.gated_low = gated_low;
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
    const auto attend = [&](const at::Tensor& projected, const at::Tensor& attended,
                            const at::Tensor& of_attended, const at::Tensor& result) {
      attend_backward(layer, projected, {attended, record.logs}, of_attended, result);
    };
    layers[layer].backward(record.activations, outer, attend, first_columns(inner));
    record = {};
    outer = inner;
    if (done) done(layer);
  }
  if (const at::Tensor& table = network_.embedding.gradient; table.defined()) {
    table.index_add_(0, tokens_, first_columns(outer).to(at::kFloat));
  }
  return tokens * (std::ssize(layers) - kept_layers_.value_or(0));
}

void Pass::attend_backward(int64_t layer, const at::Tensor& projected, const Attended& attended,
                           const at::Tensor& gradient, const at::Tensor& result) {
  const Record& record = records_[layer];
  const Heads& heads = record.heads;
  const Heads own = gradient.defined() ? own_attention_.backward(heads, attended, gradient)
                                       : Heads{at::zeros_like(heads.queries), at::zeros_like(heads.keys),
                                               at::zeros_like(heads.values)};
  if (is_prompts_) {
    own.keys.add_(record.shared_gradients.keys);
    own.values.add_(record.shared_gradients.values);
  }
  Heads theirs;
  if (prompt_attention_) {
    theirs = prompt_attention_->backward(with_prompt_keys(layer), attended, gradient);
    Heads& sums = prompts_->records_[layer].shared_gradients;
    accumulate(sums.keys, theirs.keys);
    accumulate(sums.values, theirs.values);
  }
  network_.layers[layer].splitter().backward(projected, rotation_, own, theirs.queries, result);
}

}  // namespace stitch
