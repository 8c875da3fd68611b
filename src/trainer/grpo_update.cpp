#include "trainer/grpo_update.h"

#include <ATen/core/grad_mode.h>

#include "common/stopwatch.h"
#include "distributed/balance.h"
#include "trainer/loss.h"

namespace stitch {
namespace {

/// The sums that a backward pass reports. All but the first and the last are over the tokens that carry loss.
enum Sum { kLoss, kTokens, kKl, kEntropy, kSamplerGap, kClipped, kCapped, kRecomputed, kSums };

enum Column { kAdvantage, kShare, kSamplerLogprob, kReply, kColumns };

constexpr double kStaleImportanceCap = 2;

double chosen_tokens(const Rollout& rollout) {
  return static_cast<double>(std::count(rollout.forced.begin(), rollout.forced.end(), false));
}

/// The mean seconds that a rank waited for the slowest, from each rank's own seconds for each update.
double idle_seconds(const std::vector<double>& busy, Collective& ranks) {
  const auto all = Json(ranks.gather(Json(busy))).get<std::vector<std::vector<double>>>();
  double idle = 0;
  for (size_t update = 0; update < busy.size(); ++update) {
    double slowest = 0;
    for (const auto& theirs : all) slowest = std::max(slowest, theirs[update]);
    for (const auto& theirs : all) idle += slowest - theirs[update];
  }
  return idle / ranks.launch().size;
}

}  // namespace

/// This rank's replies. The tensors hold a value for each of their tokens.
struct GrpoUpdate::MiniBatch {
  int64_t most_tokens = 0;  ///< On any rank; 0 if none has a reply.
  int64_t all_tokens = 0;
  std::vector<Sequence> sequences;
  at::Tensor advantages;
  at::Tensor shares;  ///< Of the mini-batch's loss; 0 for a forced token.
  at::Tensor sampler_logprobs;
  at::Tensor replies;       ///< Indices into `sequences`.
  at::Tensor old_logprobs;  ///< Undefined for a step's first update.
  at::Tensor reference_logprobs;
};

GrpoUpdate::GrpoUpdate(const Policy& policy, const Config& config)
    : policy_(policy),
      options_(config.train),
      temperature_(config.rollout.temperature),
      max_reply_tokens_(config.rollout.max_reply_tokens),
      importance_cap_(options_.importance_cap) {
  if (options_.kl > 0) reference_ = policy.starting_weights();
  if (options_.staleness > 0 && !importance_cap_) importance_cap_ = kStaleImportanceCap;
}

GrpoUpdate::MiniBatch GrpoUpdate::prepare(std::span<const Group* const> groups, const Launch& launch) const {
  std::vector<const Sample*> samples;
  std::vector<Load> loads;
  double all_chosen = 0;
  for (size_t index = 0; index < groups.size(); ++index) {
    for (const Sample& sample : groups[index]->samples) {
      if (!sample.advantage) continue;
      const Rollout& rollout = sample.rollout.value();
      samples.push_back(&sample);
      loads.push_back({index, std::ssize(rollout.sequence.prompt), std::ssize(rollout.sequence.reply)});
      all_chosen += chosen_tokens(rollout);
    }
  }
  const auto divisor = [&, replies = static_cast<double>(samples.size())](const Rollout& rollout) {
    if (options_.loss_mean == LossMean::token) return all_chosen;
    return replies * (options_.loss_mean == LossMean::reply ? chosen_tokens(rollout)
                                                            : static_cast<double>(max_reply_tokens_));
  };

  MiniBatch batch;
  const std::vector<Share> shares = balance(loads, launch.size);
  for (const Share& share : shares) {
    batch.most_tokens = std::max(batch.most_tokens, share.tokens);
    batch.all_tokens += share.tokens;
  }
  std::vector<float> columns;
  for (size_t at = shares[launch.rank].first; at < shares[launch.rank].end; ++at) {
    const Rollout& rollout = samples[at]->rollout.value();
    const auto advantage = static_cast<float>(samples[at]->advantage.value());
    const float share = 1 / static_cast<float>(divisor(rollout));
    for (size_t i = 0; i < rollout.forced.size(); ++i) {
      columns.insert(columns.end(), {advantage, rollout.forced[i] ? 0 : share, rollout.logprobs[i],
                                     static_cast<float>(batch.sequences.size())});
    }
    batch.sequences.push_back(rollout.sequence);
  }

  const auto table = at::tensor(columns)
                         .view({std::ssize(columns) / kColumns, kColumns})
                         .to(policy_.decoder().device())
                         .unbind(1);
  batch.advantages = table[kAdvantage];
  batch.shares = table[kShare];
  batch.sampler_logprobs = table[kSamplerLogprob];
  batch.replies = table[kReply].to(at::kLong);
  return batch;
}

at::Tensor GrpoUpdate::loss(const MiniBatch& batch, int64_t first_token, const TokenScores& scores,
                            const at::Tensor& sums) const {
  const at::Tensor& logprobs = scores.logprobs;
  const auto own = [&](const at::Tensor& all) { return all.narrow(0, first_token, logprobs.size(0)); };
  const at::Tensor old_logprobs = batch.old_logprobs.defined() ? own(batch.old_logprobs) : logprobs.detach();
  const at::Tensor advantages = own(batch.advantages);
  const at::Tensor counted = (own(batch.shares) > 0).to(at::kFloat);
  const double low = options_.clip_low;
  const double high = options_.clip_high;

  const at::Tensor ratio =
      options_.objective == Objective::gspo
          ? sequence_ratio(logprobs, old_logprobs, own(batch.replies), counted, std::ssize(batch.sequences))
          : probability_ratio(logprobs, old_logprobs);
  const bool is_cispo = options_.objective == Objective::cispo;
  const at::Tensor objective = is_cispo ? weighted_loss(ratio, logprobs, advantages, low, high)
                                        : clipped_loss(ratio, advantages, low, high);
  const at::Tensor weights =
      importance_cap_ ? importance_weights(old_logprobs, own(batch.sampler_logprobs), *importance_cap_)
                      : at::ones_like(objective);
  const at::Tensor kl =
      reference_ ? k3_estimate(logprobs, own(batch.reference_logprobs)) : at::zeros_like(objective);
  at::Tensor loss = ((weights * objective + options_.kl * kl) * own(batch.shares)).sum();

  const at::NoGradGuard no_grad;
  const auto total = [&](const at::Tensor& values) { return (values * counted).sum(); };
  sums.add_(
      at::stack({loss, counted.sum(), total(kl), total(scores.entropies),
                 total((old_logprobs - own(batch.sampler_logprobs)).abs()),
                 total(is_cispo ? ratio != ratio.clamp(1 - low, 1 + high) : objective > -ratio * advantages),
                 total(weights >= importance_cap_.value_or(INFINITY)), at::zeros_like(loss)}));
  return loss;
}

Json GrpoUpdate::apply(const std::vector<Group>& groups, Optimiser& optimiser, Collective& ranks) const {
  Stopwatch watch;
  std::vector<const Group*> used;
  for (const Group& group : groups) {
    if (!group.dropped) used.push_back(&group);
  }
  std::vector<MiniBatch> batches;
  const size_t size = options_.mini_batch > 0 ? options_.mini_batch : options_.prompts;
  for (size_t first = 0; first < used.size(); first += size) {
    MiniBatch batch =
        prepare(std::span(used).subspan(first, std::min(size, used.size() - first)), ranks.launch());
    if (batch.most_tokens > 0) batches.push_back(std::move(batch));
  }

  const Decoder& decoder = policy_.decoder();
  const LogprobSettings settings = logprob_settings(options_, temperature_, policy_);
  // Old log-probabilities come from before the first update. That update's own pass gives its own.
  if (batches.size() > 1) {
    const Network old(decoder, policy_.weights());
    for (MiniBatch& batch : std::span(batches).subspan(1)) {
      batch.old_logprobs = score_replies(old, batch.sequences, settings).logprobs;
    }
  }
  if (reference_) {
    const Network reference(decoder, *reference_);
    for (MiniBatch& batch : batches)
      batch.reference_logprobs = score_replies(reference, batch.sequences, settings).logprobs;
  }

  const at::Tensor sums = at::zeros({kSums}, decoder.device());
  double norms = 0;
  std::vector<double> busy;
  double most_tokens = 0;
  double mean_tokens = 0;
  for (const MiniBatch& batch : batches) {
    std::optional<double> alone;  // Until it first needs the other ranks.
    const int64_t recomputed = backpropagate(
        Network(decoder, policy_.weights()), batch.sequences, settings,
        [&](int64_t first_token, const TokenScores& scores) {
          return loss(batch, first_token, scores, sums);
        },
        [&](int64_t layer) {
          alone = alone.value_or(watch.seconds());
          optimiser.begin_all_reduce(layer, ranks);
        });
    busy.push_back(alone.value_or(watch.seconds()));
    norms += optimiser.step(ranks);
    watch.lap();
    most_tokens += static_cast<double>(batch.most_tokens);
    mean_tokens += static_cast<double>(batch.all_tokens) / ranks.launch().size;
    sums[kRecomputed].add_(static_cast<double>(recomputed) /
                           static_cast<double>(decoder.architecture().layers));
  }
  ranks.all_reduce(sums);

  // A mean of nothing is NaN, which is logged as null.
  const auto updates = static_cast<double>(batches.size());
  const auto per_token = [&](Sum sum) { return sums[sum].item<double>() / sums[kTokens].item<double>(); };
  return {{"loss", sums[kLoss].item<double>() / updates},
          {"grad_norm", norms / updates},
          {"kl", reference_ ? per_token(kKl) : NAN},
          {"entropy", per_token(kEntropy)},
          {"sampler_gap", per_token(kSamplerGap)},
          {"clip_rate", per_token(kClipped)},
          {"capped_rate", importance_cap_ ? per_token(kCapped) : NAN},
          {"tokens/recomputed", sums[kRecomputed].item<double>()},
          {"tokens/imbalance", most_tokens / mean_tokens},
          {"idle/update", idle_seconds(busy, ranks)}};
}

}  // namespace stitch
