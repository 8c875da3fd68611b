#include "rollout/engine/sampler.h"

#include "model/layers/attention_plan.h"
#include "support/models.h"

namespace stitch {
namespace {

using testing::ElementsAre;

class Sampling : public OnEachDevice {
 protected:
  /// Groups of four replies to prompts of several lengths.
  static std::vector<Request> requests() {
    Random random(5);
    std::vector<Request> all;
    for (const size_t length : {17, 1, 40}) {
      const Tokens prompt = random_tokens(random, length);
      for (int place = 0; place < 4; ++place) all.push_back({prompt, random.fork(place)});
    }
    return all;
  }

  static std::vector<Rollout> sample(const Policy& policy, const Config& config,
                                     const std::vector<Request>& asked,
                                     const ReplyRules& rules = {.max_tokens = 24, .end_tokens = {3, 4}}) {
    return Sampler(policy.decoder(), config.rollout, rules).sample(policy.weights(), asked);
  }

  /// The mean distance of the sampler's log-probabilities from the trainer's.
  static double gap(const Policy& policy, const Config& config, const std::vector<Rollout>& rollouts) {
    std::vector<Sequence> sequences;
    std::vector<float> logprobs;
    for (const Rollout& rollout : rollouts) {
      sequences.push_back(rollout.sequence);
      logprobs.insert(logprobs.end(), rollout.logprobs.begin(), rollout.logprobs.end());
    }
    const TokenScores scores =
        score_replies({policy.decoder(), policy.weights()}, sequences, {config.rollout.temperature});
    return (scores.logprobs.cpu() - at::tensor(logprobs)).abs().mean().item<double>();
  }

  static std::vector<Tokens> replies(const std::vector<Rollout>& rollouts) {
    std::vector<Tokens> all;
    all.reserve(rollouts.size());
    for (const Rollout& rollout : rollouts) all.push_back(rollout.sequence.reply);
    return all;
  }
};
STITCH_ON_EACH_DEVICE(Sampling);

TEST_P(Sampling, AgreesWithTheTrainerWhateverTheTemperatureAndTruncation) {
  for (const auto& [dtype, limit] : {std::pair{"fp32", 1e-5}, {"bf16", 5e-2}}) {
    for (const auto& [top_k, top_p] : {std::pair{0, 1.0}, {5, 1.0}, {0, 0.6}, {20, 0.9}}) {
      const Config settings = config({cat("model.dtype=", dtype), "rollout.temperature=0.6",
                                      cat("rollout.top_k=", top_k), cat("rollout.top_p=", top_p)});
      const Policy policy = make_policy(settings);
      policy.parameters().add_(0.02);
      EXPECT_LT(gap(policy, settings, sample(policy, settings, requests())), limit)
          << dtype << top_k << top_p;
    }
  }
}

TEST_P(Sampling, TellsOfEachReplyOnceAndOfShorterOnesFirst) {
  const Config settings = config({"model.dtype=fp32"});
  const Policy policy = make_policy(settings);
  const std::vector<Request> asked = requests();
  std::vector<Tokens> told(asked.size());
  std::vector<size_t> lengths;
  const auto listen = [&](size_t index, const Rollout& rollout) {
    told.at(index) = rollout.sequence.reply;
    lengths.push_back(rollout.sequence.reply.size());
  };
  const Sampler sampler(policy.decoder(), settings.rollout,
                        {.max_tokens = 60, .end_tokens = {3, 4, 5, 6, 7}});
  EXPECT_EQ(replies(sampler.sample(policy.weights(), asked, listen)), told);
  ASSERT_EQ(lengths.size(), asked.size());
  EXPECT_TRUE(std::ranges::is_sorted(lengths));
  EXPECT_LT(lengths.front(), lengths.back());
}

TEST_P(Sampling, AReplyDependsOnItsOwnSeedAndNotOnItsBatch) {
  const Config together = config({"model.dtype=fp32"});
  const Policy policy = make_policy(together);
  std::vector<Request> asked = requests();
  std::vector<Tokens> expected = replies(sample(policy, together, asked));
  EXPECT_EQ(std::set(expected.begin(), expected.end()).size(), expected.size());
  for (const char* limit : {"rollout.max_batch=5", "rollout.kv_cache_gb=1e-9"}) {
    std::ranges::reverse(asked);
    std::ranges::reverse(expected);
    EXPECT_EQ(replies(sample(policy, config({limit}), asked)), expected) << limit;
  }
}

/// Long enough for several pages, and with a budget that runs out in the middle of a burst.
const ReplyRules& long_rules() {
  static const ReplyRules rules{
      .max_tokens = 150, .end_tokens = {3}, .thinking = Thinking{50, 51, {9, 51, 9}}, .thinking_budget = 5};
  return rules;
}

TEST_P(Sampling, NeitherBurstsNorAFullCacheChangeAReply) {
  const std::vector<std::string> common{"model.dtype=fp32", "rollout.top_k=0", "rollout.temperature=3"};
  std::vector<Request> asked = requests();
  for (size_t i = 8; i < asked.size(); ++i) asked[i].prompt.resize(130, 50);
  int64_t cut_off = 0;
  for (const std::string& family : kFamilies) {
    SCOPED_TRACE(family);
    const Policy policy = make_policy(config(common), family);
    const auto written = [&](const std::string& limit, int64_t burst_steps) {
      std::vector<std::string> overrides = common;
      overrides.push_back(limit);
      return Sampler(policy.decoder(), config(overrides).rollout, long_rules(), burst_steps)
          .sample(policy.weights(), asked);
    };
    const std::vector<Rollout> expected = written("rollout.max_batch=1", 1);
    cut_off += std::ranges::count_if(expected, &Rollout::cut_off);
    ASSERT_TRUE(
        std::ranges::any_of(expected, [](const Rollout& one) { return one.forced.size() > kPageTokens; }));
    ASSERT_TRUE(std::ranges::any_of(
        expected, [](const Rollout& one) { return one.forced.size() > 5 && one.forced[5]; }));
    for (const char* limit : {"rollout.max_batch=7", "rollout.kv_cache_gb=3e-4", "rollout.kv_cache_gb=1.5e-4",
                              "rollout.kv_cache_gb=1"}) {
      const std::vector<Rollout> actual = written(limit, 7);
      EXPECT_EQ(replies(actual), replies(expected)) << limit;
      EXPECT_LT(gap(policy, config(common), actual), 1e-5) << limit;
    }
  }
  EXPECT_GT(cut_off, 0);
}

/// The earlier text is the replies themselves, with a wrong token now and then.
TEST_P(Sampling, DraftsSaveStepsAndChangeNeitherRepliesNorTheirLogprobs) {
  for (const std::string family : {"qwen3", "qwen3_moe", "qwen3_5_text"}) {
    for (const auto& [dtype, limit] : {std::pair{"fp32", 1e-5}, {"bf16", 5e-2}}) {
      SCOPED_TRACE(cat(family, " ", dtype));
      const Config settings = config({cat("model.dtype=", dtype), "rollout.temperature=3",
                                      "rollout.max_batch=3", "rollout.kv_cache_gb=2.5e-4"});
      const Policy policy = make_policy(settings, family);
      const auto write = [&](int64_t draft_tokens, const Tokens& earlier) {
        RolloutOptions options = settings.rollout;
        options.draft_tokens = draft_tokens;
        Random random(8);
        std::vector<ReplyWriter> writers;
        for (const size_t place : {0, 1, 2, 3})
          writers.emplace_back(Tokens(place < 3 ? 70 : 2, 50), random.fork(place), long_rules());
        const DecodeCounts counts =
            Sampler(policy.decoder(), options, long_rules(), 3)
                .complete(policy.weights(), writers, {}, {}, std::vector(writers.size(), earlier));
        std::vector<Rollout> rollouts(writers.size());
        std::ranges::transform(writers, rollouts.begin(), &ReplyWriter::rollout);
        return std::pair(rollouts, counts);
      };
      const auto [plain, plain_counts] = write(0, {});
      Tokens earlier;
      for (const Tokens& reply : replies(plain)) earlier.insert(earlier.end(), reply.begin(), reply.end());
      for (size_t place = 0; place < earlier.size(); place += 23) ++earlier[place];
      const auto [drafted, counts] = write(6, earlier);
      EXPECT_LT(gap(policy, settings, drafted), limit);
      if (std::string(dtype) == "bf16") continue;
      EXPECT_EQ(replies(drafted), replies(plain));
      EXPECT_EQ(counts.accepted > 0, family != "qwen3_5_text");
      EXPECT_TRUE(counts.drafted == 0 || counts.accepted < counts.drafted);
      EXPECT_TRUE(counts.drafted == 0 || counts.steps < 0.7 * plain_counts.steps)
          << counts.steps << " of " << plain_counts.steps;
    }
  }
}

TEST_P(Sampling, InBf16ItAgreesWithTheTrainerWhileRepliesComeAndGo) {
  const Config settings = config({"model.dtype=bf16", "rollout.temperature=2", "rollout.kv_cache_gb=5e-4"});
  std::vector<Request> asked;
  asked.reserve(40);
  for (size_t i = 0; i < 40; ++i) asked.push_back({Tokens(1 + i / 5 * 21, 50), Random(i)});
  for (const std::string& family : kFamilies) {
    const Policy policy = make_policy(settings, family);
    policy.parameters().add_(0.02);
    EXPECT_LT(gap(policy, settings, sample(policy, settings, asked, long_rules())), 2e-2) << family;
  }

  // Of the sizes that the kernels of Gated DeltaNet and of the experts take.
  const Json sizes{
      {"linear_key_head_dim", 128}, {"linear_value_head_dim", 128}, {"moe_intermediate_size", 32}};
  const Config roomy = config({"model.dtype=bf16", "rollout.temperature=2", "rollout.kv_cache_gb=4e-3"});
  const Policy policy = make_policy(roomy, tiny_model(kTinyVocabulary, "qwen3_5_moe_text", sizes));
  policy.parameters().add_(0.02);
  asked.erase(asked.begin() + 12, asked.end());
  EXPECT_LT(gap(policy, roomy, sample(policy, roomy, asked, long_rules())), 2e-2);
}

TEST_P(Sampling, TheTrainerTakesTheSamplersRoutes) {
  const Config settings = config({"model.dtype=fp32", "model.lora.rank=0"});
  const Policy policy = make_policy(settings, "qwen3_moe");
  const Architecture& model = policy.decoder().architecture();
  Rollout rollout = sample(policy, settings, {{{7}, Random(1)}}, {.max_tokens = 2}).front();
  std::vector<int16_t>& routes = rollout.sequence.routes;
  ASSERT_EQ(routes.size(), 2 * model.route_width());
  EXPECT_LT(gap(policy, settings, {rollout}), 1e-5);

  for (size_t i = 0; i < routes.size(); ++i) routes[i] = i % 2 == 0 ? 2 : 5;
  EXPECT_GT(gap(policy, settings, {rollout}), 1e-2);
  for (const double activation_bytes : {0.0, 1e9}) {
    policy.gradient().zero_();
    backpropagate({policy.decoder(), policy.weights()}, {&rollout.sequence, 1},
                  {.activation_bytes = activation_bytes},
                  [](int64_t, const TokenScores& scores) { return scores.logprobs.sum(); });
    const at::Tensor used = policy.weights().gradient(layer_prefix(0) + kExpertsDown).flatten(1).any(1);
    EXPECT_TRUE(used.nonzero().flatten().cpu().equal(at::tensor({2L, 5L})));
  }
}

TEST_P(Sampling, NothingCachedOutlivesTheWeights) {
  const Config settings = config({"model.dtype=fp32"});
  const Policy policy = make_policy(settings);
  const Sampler sampler(policy.decoder(), settings.rollout, {.max_tokens = 12});
  const std::vector<Rollout> before = sampler.sample(policy.weights(), requests());
  policy.parameters().add_(0.05);
  EXPECT_GT(gap(policy, settings, before), 0.1);
  EXPECT_LT(gap(policy, settings, sampler.sample(policy.weights(), requests())), 1e-5);
}

TEST_P(Sampling, EveryEndTokenEndsAReplyAndIsItsLastToken) {
  const Config settings = config({"rollout.top_k=0", "rollout.top_p=1", "rollout.temperature=5"});
  const ReplyRules rules{.max_tokens = 20, .end_tokens = {3, 4}};
  std::vector<Request> asked(60, {{1, 2}, Random(0)});
  for (size_t i = 0; i < asked.size(); ++i) asked[i].random = Random(i);
  std::set<int64_t> endings;
  for (const Rollout& rollout : sample(make_policy(settings), settings, asked, rules)) {
    const Tokens& reply = rollout.sequence.reply;
    const auto end = std::ranges::find_first_of(reply, rules.end_tokens);
    EXPECT_EQ(end - reply.begin(), rollout.cut_off ? 20 : std::ssize(reply) - 1);
    endings.insert(rollout.cut_off ? -1 : reply.back());
  }
  EXPECT_THAT(endings, ElementsAre(-1, 3, 4));
}

TEST_P(Sampling, ASpentThinkingBudgetForcesTheClosingTokens) {
  const Config settings = config({"model.dtype=fp32", "rollout.top_k=1"});
  const Policy policy = make_policy(settings);
  const ReplyRules rules{.max_tokens = 8, .thinking = Thinking{50, 51, {9, 51, 9}}, .thinking_budget = 3};
  const std::vector<Rollout> rollouts = sample(policy, settings, {{{1, 50}, Random(1)}}, rules);
  const Tokens& reply = rollouts[0].sequence.reply;
  EXPECT_THAT(rollouts[0].forced, ElementsAre(false, false, false, true, true, true, false, false));
  EXPECT_THAT(Tokens(reply.begin() + 3, reply.begin() + 6), ElementsAre(9, 51, 9));
  EXPECT_LT(gap(policy, settings, rollouts), 1e-5);
}

TEST_P(Sampling, DrawsFollowTheTruncatedDistribution) {
  constexpr int64_t kDraws = 1000;
  const at::Tensor logits = at::tensor({0.1F, 0.4F, 0.2F, 0.3F}).log().repeat({kDraws, 1}).to(GetParam());
  const at::Tensor uniforms = ((at::arange(kDraws) + 0.5) / kDraws).to(GetParam());
  const auto counts = [&](int64_t top_k, double top_p) {
    const at::Tensor tokens = at::empty_like(uniforms, at::kInt);
    draw_tokens(logits, {1, top_k, top_p}, uniforms, at::full_like(tokens, -1), tokens,
                at::empty_like(uniforms));
    const at::Tensor bins = tokens.cpu().bincount({}, 4);
    return Tokens(bins.data_ptr<int64_t>(), bins.data_ptr<int64_t>() + 4);
  };
  EXPECT_THAT(counts(0, 1), ElementsAre(100, 400, 200, 300));
  EXPECT_THAT(counts(2, 1), ElementsAre(0, 571, 0, 429));
  EXPECT_THAT(counts(0, 0.75), ElementsAre(0, 444, 222, 334));
  EXPECT_THAT(counts(3, 0.75),
              ElementsAre(0, 571, 0, 429));  // Top-p sees top-k's shares: 4/9 + 3/9 is enough.
  EXPECT_THAT(counts(99, 0.01), ElementsAre(0, 1000, 0, 0));
}

std::vector<bool> forced_after(const Tokens& prompt, const Tokens& wanted) {
  const ReplyRules rules{.max_tokens = 99, .thinking = Thinking{50, 51, {51}}, .thinking_budget = 2};
  ReplyWriter writer(prompt, Random(0), rules);
  for (const int64_t token : wanted) writer.append(writer.forced_token().value_or(token), 0);
  return writer.rollout().forced;
}

TEST(ThinkingBudget, CountsOnlyInsideTheReasoning) {
  EXPECT_THAT(forced_after({1}, {7, 50, 7, 7, 7, 7}), ElementsAre(false, false, false, false, true, false));
  EXPECT_THAT(forced_after({1}, {50, 7, 51, 7, 7}), testing::Each(false));
  EXPECT_THAT(forced_after({50, 9}, {7, 7, 7}), ElementsAre(false, false, true));
  EXPECT_THAT(forced_after({50, 9, 51, 9}, {7, 7, 7}), testing::Each(false));
}

}  // namespace
}  // namespace stitch
