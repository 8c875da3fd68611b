#include "model/logprobs.h"

#include <torch/csrc/autograd/custom_function.h>

#include "model/attention.h"

namespace stitch {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// The targets' log-probabilities and the entropies, a chunk of rows at a time.
struct ChunkedScores : torch::autograd::Function<ChunkedScores> {
  static variable_list forward(AutogradContext* context, const at::Tensor& hidden, const at::Tensor& head,
                               const at::Tensor& targets, double temperature, int64_t chunk) {
    context->save_for_backward({hidden, head, targets});
    context->saved_data["temperature"] = temperature;
    context->saved_data["chunk"] = chunk;
    const at::Tensor cast_head = head.to(hidden.scalar_type());
    const at::Tensor logprobs = at::empty(targets.sizes(), hidden.options().dtype(at::kFloat));
    const at::Tensor entropies = at::empty_like(logprobs);
    for (int64_t start = 0; start < targets.size(0); start += chunk) {
      const auto rows = [&](const at::Tensor& all) { return all.slice(0, start, start + chunk); };
      const at::Tensor distribution = log_distribution(rows(hidden), cast_head, temperature);
      rows(logprobs).copy_(distribution.gather(1, rows(targets).unsqueeze(1)).squeeze(1));
      rows(entropies).copy_(-distribution.exp().mul_(distribution).sum(1));
    }
    context->mark_non_differentiable({entropies});
    return {logprobs, entropies};
  }

  static variable_list backward(AutogradContext* context, const variable_list& output_gradients) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& hidden = saved[0];
    const at::Tensor& head = saved[1];
    const at::Tensor& targets = saved[2];
    const double temperature = context->saved_data["temperature"].toDouble();
    const int64_t chunk = context->saved_data["chunk"].toInt();
    const at::Tensor cast_head = head.to(hidden.scalar_type());
    const at::Tensor hidden_gradient = at::empty_like(hidden);
    const at::Tensor head_gradient = head.requires_grad() ? at::zeros_like(head) : at::Tensor();
    for (int64_t start = 0; start < targets.size(0); start += chunk) {
      const auto rows = [&](const at::Tensor& all) { return all.slice(0, start, start + chunk); };
      // d log p(target) / d logits = (one-hot - p) / temperature
      const at::Tensor scale = rows(output_gradients[0]).unsqueeze(1) / temperature;
      const at::Tensor logit_gradient = log_distribution(rows(hidden), cast_head, temperature)
                                            .exp_()
                                            .mul_(-scale)
                                            .scatter_add_(1, rows(targets).unsqueeze(1), scale)
                                            .to(hidden.scalar_type());
      rows(hidden_gradient).copy_(logit_gradient.mm(cast_head));
      if (head_gradient.defined()) head_gradient.add_(logit_gradient.t().mm(rows(hidden)));
    }
    return {hidden_gradient, head_gradient, {}, {}, {}};
  }
};

/// Sequences laid end to end.
struct Packing {
  std::vector<int64_t> tokens;
  std::vector<int64_t> positions;
  std::vector<Segment> segments;
  std::vector<int64_t> predictors;  ///< For each reply token, the packed token that predicts it.
  std::vector<int64_t> targets;

  int64_t size() const { return std::ssize(tokens); }

  void append(std::span<const int64_t> run, int64_t prefix_start, int64_t prefix_length) {
    if (run.empty()) return;
    segments.push_back({std::ssize(run), prefix_start, prefix_length});
    for (int64_t i = 0; i < std::ssize(run); ++i) positions.push_back(prefix_length + i);
    tokens.insert(tokens.end(), run.begin(), run.end());
  }
};

Packing pack(std::span<const Sequence> sequences) {
  Packing packing;
  int64_t prompt_start = 0;
  for (size_t i = 0; i < sequences.size(); ++i) {
    const auto& [prompt, reply] = sequences[i];
    if (i == 0 || prompt != sequences[i - 1].prompt) {
      prompt_start = packing.size();
      packing.append(prompt, 0, 0);
    }
    const std::span inputs(reply.begin(), reply.end() - 1);
    packing.predictors.push_back(prompt_start + std::ssize(prompt) - 1);
    for (int64_t j = 0; j < std::ssize(inputs); ++j) packing.predictors.push_back(packing.size() + j);
    packing.append(inputs, prompt_start, std::ssize(prompt));
    packing.targets.insert(packing.targets.end(), reply.begin(), reply.end());
  }
  return packing;
}

}  // namespace

at::Tensor log_distribution(const at::Tensor& hidden, const at::Tensor& head, double temperature) {
  return at::linear(hidden, head).to(at::kFloat).div_(temperature).log_softmax(1);
}

TokenScores score_replies(const Decoder& decoder, const Weights& weights, std::span<const Sequence> sequences,
                          const ScoringSettings& settings) {
  const Packing packing = pack(sequences);
  const auto on_device = [&](const std::vector<int64_t>& values) {
    return at::tensor(values).to(decoder.device());
  };
  const Attend attend = [attention = PackedAttention(packing.segments, decoder.device())](
                            int64_t /*layer*/, const at::Tensor& queries, const at::Tensor& keys,
                            const at::Tensor& values) { return attention(queries, keys, values); };
  const at::Tensor hidden =
      decoder.hidden_states(weights, on_device(packing.tokens), on_device(packing.positions), attend,
                            settings.recompute && at::GradMode::is_enabled());
  const variable_list scores =
      ChunkedScores::apply(hidden.index_select(0, on_device(packing.predictors)), decoder.head(weights),
                           on_device(packing.targets), settings.temperature, settings.chunk_tokens);
  return {scores[0], scores[1]};
}

}  // namespace stitch
