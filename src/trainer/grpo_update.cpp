#include "trainer/grpo_update.h"

#include <ATen/core/grad_mode.h>

#include "trainer/loss.h"
#include "trainer/micro_batches.h"

namespace stitch {
namespace {

/// The sums that a backward pass reports. All but the first are over the tokens that carry loss.
enum Sum { kLoss, kTokens, kKl, kEntropy, kSamplerGap, kClipped, kSums };

}  // namespace

/// The tensors hold a value for each reply token.
struct GrpoUpdate::MicroBatch {
  std::vector<Sequence> sequences;
  at::Tensor advantages;
  at::Tensor shares;  ///< Of the mini-batch's loss; 0 for a forced token.
  at::Tensor sampler_logprobs;
  at::Tensor old_logprobs;  ///< Undefined where the weights have not changed since sampling.
};

struct GrpoUpdate::MiniBatch {
  std::vector<MicroBatch> own;
  int64_t replies = 0;  ///< On all ranks.
};

size_t mini_batch_size(const TrainOptions& options) {
  return options.mini_batch > 0 ? options.mini_batch : options.prompts;
}

GrpoUpdate::GrpoUpdate(const Policy& policy, const Config& config)
    : policy_(policy),
      options_(config.train),
      scoring_{config.rollout.temperature, options_.logit_chunk_tokens, options_.activation_checkpointing} {
  if (options_.kl > 0) reference_ = policy.starting_weights();
}

GrpoUpdate::MiniBatch GrpoUpdate::prepare(std::span<const Group> groups, bool needs_old_logprobs) const {
  MiniBatch batch;
  for (const Group& group : groups) {
    batch.replies += std::ranges::count_if(group.samples,
                                           [](const Sample& sample) { return sample.advantage.has_value(); });
  }

  std::vector<Sequence> sequences;
  std::vector<float> columns;  // Three for each token: advantage, share, the sampler's log-probability.
  for (const Group& group : groups) {
    for (const Sample& sample : group.samples) {
      if (!sample.advantage || !sample.rollout) continue;
      const Rollout& rollout = *sample.rollout;
      sequences.push_back(rollout.sequence);
      const auto chosen = std::count(rollout.forced.begin(), rollout.forced.end(), false);
      for (size_t i = 0; i < rollout.forced.size(); ++i) {
        const float share = rollout.forced[i] ? 0 : 1 / static_cast<float>(chosen * batch.replies);
        columns.insert(columns.end(), {static_cast<float>(*sample.advantage), share, rollout.logprobs[i]});
      }
    }
  }

  const at::NoGradGuard no_grad;
  const at::Tensor table =
      at::tensor(columns).view({std::ssize(columns) / 3, 3}).to(policy_.decoder().device());
  int64_t next = 0;
  for (const std::span<const Sequence> run : micro_batches(sequences, options_.micro_batch_tokens)) {
    const int64_t first = next;
    for (const Sequence& sequence : run) next += std::ssize(sequence.reply);
    const auto column = table.slice(0, first, next).unbind(1);
    batch.own.push_back({{run.begin(), run.end()}, column[0], column[1], column[2]});
    if (needs_old_logprobs) {
      batch.own.back().old_logprobs =
          score_replies(policy_.decoder(), policy_.weights(), run, scoring_).logprobs;
    }
  }
  return batch;
}

at::Tensor GrpoUpdate::backward(const MicroBatch& batch) const {
  const Decoder& decoder = policy_.decoder();
  at::Tensor reference_logprobs;
  if (reference_) {
    const at::NoGradGuard no_grad;
    reference_logprobs = score_replies(decoder, *reference_, batch.sequences, scoring_).logprobs;
  }
  const auto [logprobs, entropies] = score_replies(decoder, policy_.weights(), batch.sequences, scoring_);
  const at::Tensor old_logprobs = batch.old_logprobs.defined() ? batch.old_logprobs : logprobs.detach();

  const at::Tensor ratio = probability_ratio(logprobs, old_logprobs);
  const at::Tensor objective = clipped_loss(ratio, batch.advantages, options_.clip_low, options_.clip_high);
  const at::Tensor kl = reference_ ? k3_estimate(logprobs, reference_logprobs) : at::zeros_like(objective);
  const at::Tensor loss = ((objective + options_.kl * kl) * batch.shares).sum();
  loss.backward();

  const at::NoGradGuard no_grad;
  const at::Tensor counted = (batch.shares > 0).to(at::kFloat);
  const auto total = [&](const at::Tensor& values) { return (values * counted).sum(); };
  return at::stack({loss, counted.sum(), total(kl), total(entropies),
                    total((old_logprobs - batch.sampler_logprobs).abs()),
                    total(objective > -ratio * batch.advantages)});
}

Json GrpoUpdate::apply(const std::vector<Group>& groups, Optimiser& optimiser, Collective& ranks) const {
  // Old log-probabilities come from before the first update. That update's own pass gives its own.
  std::vector<MiniBatch> batches;
  const size_t size = mini_batch_size(options_);
  for (size_t first = 0; first < groups.size(); first += size) {
    MiniBatch batch =
        prepare(std::span(groups).subspan(first, std::min(size, groups.size() - first)), !batches.empty());
    if (batch.replies > 0) batches.push_back(std::move(batch));
  }

  const at::Tensor sums = at::zeros({kSums}, policy_.decoder().device());
  double norms = 0;
  for (const MiniBatch& batch : batches) {
    for (const MicroBatch& part : batch.own) sums.add_(backward(part));
    norms += optimiser.step(ranks);
  }
  ranks.sum(sums);

  // A mean of nothing is NaN, which is logged as null.
  const auto updates = static_cast<double>(batches.size());
  const auto per_token = [&](Sum sum) { return sums[sum].item<double>() / sums[kTokens].item<double>(); };
  return {{"loss", sums[kLoss].item<double>() / updates}, {"grad_norm", norms / updates},
          {"kl", reference_ ? per_token(kKl) : NAN},      {"entropy", per_token(kEntropy)},
          {"sampler_gap", per_token(kSamplerGap)},        {"clip_rate", per_token(kClipped)}};
}

}  // namespace stitch
