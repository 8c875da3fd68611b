#include "model/logprobs.h"

#include <ATen/ceil_div.h>

#include "model/device.h"
#include "model/micro_batches.h"

namespace stitch {
namespace {

constexpr double kCpuActivationBytes = 8e9;
constexpr double kPlainLogitBytes = 16;
constexpr double kGpuActivationShare = 0.9;  // The allocator's blocks do not fit without gaps.
constexpr double kWorkingLayers = 2.5;  // One that is computed again, its gradients, and attention's buffers.

/// What a pass needs for each of its tokens.
class Footprint {
 public:
  Footprint(const Decoder& decoder, const LogprobSettings& settings)
      : layers_(static_cast<double>(decoder.architecture().layers)),
        kept_(decoder.activation_bytes()),
        working_(kWorkingLayers * kept_ + decoder.scratch_bytes()) {
    const Architecture& model = decoder.architecture();
    const auto element = static_cast<double>(at::elementSize(decoder.type()));
    // The layer's input; for a prompt, also its keys and values, and their gradient. A recurrent
    // layer's state takes no more, from some hundred tokens on.
    input_ = element * static_cast<double>(model.hidden_size);
    least_ = input_ + 2 * (element + sizeof(float)) * static_cast<double>(model.kv_heads * model.head_dim);
    // The plain twin holds logits in several float32 copies, and a trained head's gradient has a temporary.
    const double logit =
        !decoder.device().is_cpu() && decoder.type() == at::kBFloat16 ? element : kPlainLogitBytes;
    const int64_t words = decoder.shard().whole().vocabulary;
    // Shards must cut their work alike, so each counts with the largest share of the vocabulary.
    const auto own_words = static_cast<double>(at::ceil_div(words, decoder.shard().count()));
    const double logits =
        logit * static_cast<double>(words) + (decoder.shard().count() > 1 ? element * own_words : 0);
    head_ = logits * static_cast<double>(settings.chunk_tokens) +
            element * own_words * static_cast<double>(model.hidden_size);
    room_ = settings.activation_bytes - head_;
    budget_ = static_cast<int64_t>(std::clamp(room_ / (layers_ * (kept_ + least_) + working_), 1.0,
                                              static_cast<double>(settings.micro_batch_tokens)));
  }

  /// Tokens at once.
  int64_t budget() const { return budget_; }
  int64_t kept_layers(int64_t tokens) const {
    const double spare = room_ / static_cast<double>(tokens) - layers_ * least_;
    return static_cast<int64_t>(std::clamp((spare - working_) / kept_, 0.0, layers_));
  }

  /// Of one prompt and one reply.
  double bytes(int64_t prompt, int64_t reply, bool keeps_layers) const {
    const double each = (keeps_layers ? layers_ : 0) * kept_ + working_;
    return head_ + static_cast<double>(prompt) * (each + layers_ * least_) +
           static_cast<double>(reply) * (each + layers_ * input_);
  }

 private:
  double layers_;
  double kept_;  ///< In a layer that is kept.
  double working_;
  double least_;  ///< In one that is not.
  double input_;
  double head_;
  double room_;
  int64_t budget_;
};

/// The head on the last hidden states, a chunk of tokens at a time.
class HeadScores {
 public:
  HeadScores(const Network& network, at::Tensor hidden, at::Tensor targets, const LogprobSettings& settings)
      : network_(network),
        head_(network.head),
        hidden_(std::move(hidden)),
        targets_(std::move(targets)),
        settings_(settings) {}

  /// A token's log-probability depends on its own hidden state alone. So its derivative can be taken while
  /// the logits are there, and scaled once the loss is known.
  TokenScores forward(bool differentiate) {
    if (differentiate) derivatives_ = at::empty_like(hidden_);
    std::vector<at::Tensor> logprobs;
    std::vector<at::Tensor> entropies;
    for (int64_t start = 0; start < hidden_.size(0); start += settings_.chunk_tokens) {
      const at::Tensor logits = network_.logits(chunk(hidden_, start));
      const TokenScores scores =
          score_logits(logits, chunk(targets_, start), settings_.temperature, differentiate);
      logprobs.push_back(scores.logprobs);
      entropies.push_back(scores.entropies);
      if (differentiate) chunk(derivatives_, start).copy_(own_columns(logits).mm(head_.value));
    }
    return {at::cat(logprobs), at::cat(entropies)};
  }

  /// The hidden states' gradient, from the log-probabilities'.
  at::Tensor backward(const at::Tensor& gradient) const {
    const at::Tensor scales = gradient.unsqueeze(1);
    for (int64_t start = 0; head_.gradient.defined() && start < hidden_.size(0);
         start += settings_.chunk_tokens) {
      const at::Tensor logits = network_.logits(chunk(hidden_, start));
      score_logits(logits, chunk(targets_, start), settings_.temperature, /*differentiate=*/true);
      head_.gradient.add_(
          own_columns(logits).t().mm(chunk(hidden_, start).clone().mul_(chunk(scales, start))));
    }
    return network_.decoder.shard().sum(derivatives_).mul_(scales);
  }

 private:
  at::Tensor chunk(const at::Tensor& all, int64_t start) const {
    return all.slice(0, start, start + settings_.chunk_tokens);
  }

  at::Tensor own_columns(const at::Tensor& logits) const {
    const Span own = network_.decoder.shard().vocabulary();
    return logits.narrow(1, own.first, own.count);
  }

  const Network& network_;
  const Parameter& head_;
  at::Tensor hidden_;
  at::Tensor targets_;
  const LogprobSettings& settings_;
  at::Tensor derivatives_;
};

/// Null if the prompts have one token, which goes with the replies.
std::unique_ptr<Pass> run_prompts(const Network& network, const PromptBatch& prompt_batch,
                                  std::optional<int64_t> kept_layers) {
  Packing packing;
  for (const auto group : groups_in(prompt_batch.sequences)) {
    packing.append(std::span(group.front().prompt).first(group.front().prompt.size() - 1), 0);
  }
  if (packing.tokens.empty()) return nullptr;
  auto pass = std::make_unique<Pass>(network, packing, kept_layers);
  pass->run_as_prompts();
  return pass;
}

/// Each reply's inputs are its prompt's last token, and its own but the last.
struct Replies {
  explicit Replies(std::span<const Sequence> sequences) {
    for (const auto group : groups_in(sequences)) {
      group_counts.push_back(0);
      for (const auto& [prompt, reply, routes] : group) {
        Tokens inputs{prompt.back()};
        inputs.insert(inputs.end(), reply.begin(), reply.end() - 1);
        packing.append(inputs, std::ssize(prompt) - 1, routes);
        targets.insert(targets.end(), reply.begin(), reply.end());
        group_counts.back() += std::ssize(reply);
      }
    }
  }

  HeadScores run(const Network& network, Pass& pass, Pass* prompts, const LogprobSettings& settings) const {
    at::Tensor on_device = at::tensor(targets).to(network.decoder.device());  // First, since a copy waits.
    return {network, pass.run_as_replies(prompts, group_counts), std::move(on_device), settings};
  }

  Packing packing;
  Tokens targets;
  std::vector<int64_t> group_counts;
};

}  // namespace

LogprobSettings logprob_settings(const TrainOptions& options, double temperature, const Policy& policy) {
  LogprobSettings settings{temperature, options.logit_chunk_tokens, options.micro_batch_tokens};
  if (!options.activation_checkpointing) return settings;
  if (options.activation_gb > 0) {
    settings.activation_bytes = options.activation_gb * 1e9;
  } else if (const Decoder& decoder = policy.decoder(); decoder.device().is_cuda()) {
    const auto casts = static_cast<double>(policy.parameters().numel() * at::elementSize(decoder.type()));
    settings.activation_bytes =
        decoder.shard().least(kGpuActivationShare * (free_memory(decoder.device()) - casts));
  } else {
    settings.activation_bytes = kCpuActivationBytes;
  }
  return settings;
}

double sequence_bytes(const Decoder& decoder, int64_t prompt, int64_t reply, const TrainOptions& options) {
  return Footprint(decoder, {.chunk_tokens = std::min(options.logit_chunk_tokens, reply)})
      .bytes(prompt, reply, !options.activation_checkpointing);
}

TokenScores score_replies(const Network& network, std::span<const Sequence> sequences,
                          const LogprobSettings& settings) {
  std::vector<at::Tensor> logprobs{at::empty({0}, network.decoder.device())};
  std::vector<at::Tensor> entropies = logprobs;
  // Cut as for the backward pass, so that equal weights give equal values to the last bit.
  for (const PromptBatch& prompt_batch :
       prompt_batches(sequences, Footprint(network.decoder, settings).budget())) {
    const auto prompts = run_prompts(network, prompt_batch, std::nullopt);
    for (const auto micro_batch : prompt_batch.micro_batches) {
      const Replies replies(micro_batch);
      Pass pass(network, replies.packing, std::nullopt);
      const TokenScores scores = replies.run(network, pass, prompts.get(), settings).forward(false);
      logprobs.push_back(scores.logprobs);
      entropies.push_back(scores.entropies);
    }
  }
  return {at::cat(logprobs), at::cat(entropies)};
}

int64_t backpropagate(const Network& network, std::span<const Sequence> sequences,
                      const LogprobSettings& settings, const ReplyLoss& loss, const LayerListener& done) {
  const Footprint footprint(network.decoder, settings);
  const std::vector<PromptBatch> batches = prompt_batches(sequences, footprint.budget());
  int64_t first_token = 0;
  int64_t recomputed = 0;
  for (const PromptBatch& prompt_batch : batches) {
    const int64_t kept = footprint.kept_layers(prompt_batch.most_tokens);
    const auto prompts = run_prompts(network, prompt_batch, kept);
    for (const auto micro_batch : prompt_batch.micro_batches) {
      const Replies replies(micro_batch);
      Pass pass(network, replies.packing, kept);
      HeadScores head = replies.run(network, pass, prompts.get(), settings);
      const TokenScores scores = head.forward(true);
      scores.logprobs.requires_grad_();
      loss(first_token, scores).backward();
      recomputed += pass.backward(head.backward(scores.logprobs.grad()));
      first_token += std::ssize(replies.targets);
    }
    if (prompts) recomputed += prompts->backward({}, &prompt_batch == &batches.back() ? done : nullptr);
  }
  return recomputed;
}

}  // namespace stitch
