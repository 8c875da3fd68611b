#include "rollout/collector.h"

#include "reward/formula.h"
#include "rollout/node_workers.h"
#include "rollout/rollout_table.h"
#include "support/models.h"

namespace stitch {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

/// A random model over bytes, which writes noise until it is cut off or draws its end token.
class ByteCoder : public testing::Test {
 protected:
  static Config config(std::vector<std::string> overrides = {}) {
    static const TempDir dir;
    if (fs::is_empty(dir.path())) {
      EXPECT_EQ(Subprocess({python_path(), test_file("support/byte_tokenizer.py"), dir.path()}).finish(60),
                0);
      save(make_policy(cpu_config({"model.lora.rank=0"}), tiny_model(260)), dir.path());
    }
    overrides.insert(
        overrides.begin(),
        {"model.path=" + dir.path().string(), "data.prompts=" + resource("data/quickstart/prompts").string(),
         "sandbox.target=cpu", "sandbox.cache_dir=" + (dir / "cache").string(), "rollout.top_k=0",
         "rollout.top_p=1", "rollout.temperature=9", "rollout.max_reply_tokens=150", "rollout.replies=16"});
    return cpu_config(overrides);
  }

  static Group collect(const Config& settings, const Coder& coder) {
    NodeWorkers workers(settings);
    Collector collector(settings, coder, workers.addresses(coder.ranks()));
    const EncodedPrompt prompt = collector.encoder().encode({.task = {"task", "reference"}}).value();
    Round round = collector.sample({prompt}, settings.rollout.replies, Random(1), {"test"});
    collector.score(round);
    return round.groups.at(0);
  }
};

TEST_F(ByteCoder, ALongPromptLosesFeedbackButNeverProgram) {
  const Config settings = config();
  const Coder coder(settings, alone(settings));
  const std::string program(300, 'p');
  std::string feedback = "first words ";
  for (int i = 0; i < 400; ++i) feedback += "é";
  const auto encode = [&](int64_t limit) {
    return PromptEncoder({settings.data.prompts, {"cpu", "strict"}}, coder.tokenizer(), limit)
        .encode({Skill::optimize, {"task", "reference"}, "", Attempt{program, feedback}});
  };
  EXPECT_FALSE(encode(2000).value().shortened);

  const EncodedPrompt fitted = encode(600).value();
  EXPECT_TRUE(fitted.shortened);
  EXPECT_THAT(fitted.tokens.size(), testing::AnyOf(599, 600));
  EXPECT_THAT(coder.tokenizer().decode(fitted.tokens),
              testing::AllOf(HasSubstr(program), HasSubstr("first words é"), HasSubstr("é [...]")));
  EXPECT_FALSE(encode(350).has_value());
}

TEST_F(ByteCoder, KeepsTheSampledIdsAndScoresACutOffReplyAsNoCode) {
  const Config settings = config();
  const Coder coder(settings, alone(settings));
  const Group group = collect(settings, coder);
  EXPECT_THAT(coder.tokenizer().decode(group.asked.tokens), EndsWith("<|coder|><think>"));
  int changed_by_retokenising = 0;
  double cut_off = 0;
  for (const Sample& sample : group.samples) {
    const Tokens& ids = sample.rollout.value().sequence.reply;
    changed_by_retokenising += coder.tokenizer().encode(coder.tokenizer().decode(ids)) != ids ? 1 : 0;
    cut_off += sample.cut_off ? 1 : 0;
    EXPECT_EQ(ids.back() == coder.tokenizer().end_token(), !sample.cut_off);
    EXPECT_THAT(sample.reply,
                testing::AllOf(testing::StartsWith("<think>"), testing::Not(HasSubstr("<|end|>"))));
    EXPECT_EQ(sample.verdict.status, Status::no_code);
    EXPECT_EQ(sample.verdict.reward, 0);
  }
  EXPECT_GT(changed_by_retokenising, 0);
  EXPECT_THAT(cut_off, testing::AllOf(testing::Gt(0), testing::Lt(16)));
  EXPECT_EQ(summarise({group})["cut_off_rate"], cut_off / 16);
}

TEST_F(ByteCoder, TakesTemplateArgumentsAndCanMaskCutOffReplies) {
  const Config settings = config({"rollout.cut_off=mask", "model.chat_template_args.enable_thinking=false"});
  const Coder coder(settings, alone(settings));
  const Group group = collect(settings, coder);
  EXPECT_THAT(coder.tokenizer().decode(group.asked.tokens), EndsWith("<think></think>"));
  EXPECT_GT(summarise({group})["cut_off_rate"], 0);
  for (const Sample& sample : group.samples) EXPECT_EQ(sample.verdict.reward.has_value(), !sample.cut_off);
  EXPECT_THAT([&] { coder.reply_rules(config({"rollout.max_reply_tokens=30000"}).rollout); },
              ThrowsUserError("exceed the model's 32768 positions"));
}

TEST(RolloutTable, TheRanksTablesAddUpToEveryRollout) {
  const Rollout first{{{1, 2}, {151'935, 0}}, {-0.25F, -17.125F}, {false, true}};
  const Rollout second{{{1, 2}, {7}}, {-1e-9F}, {false}, /*cut_off=*/true};
  std::vector<Group> groups{
      {.asked = {.tokens = {1, 2}}, .samples = {{.tokens = 2}, {.tokens = 1, .cut_off = true}}}};
  std::vector<Group> theirs = groups;
  groups[0].samples[0].rollout = first;
  theirs[0].samples[1].rollout = second;
  take_rollouts(groups, rollout_table(groups, 0) + rollout_table(theirs, 0));
  const auto parts = [](const Rollout& of) {
    return std::tie(of.sequence.prompt, of.sequence.reply, of.logprobs, of.forced, of.cut_off);
  };
  EXPECT_EQ(parts(groups[0].samples[0].rollout.value()), parts(first));
  EXPECT_EQ(parts(groups[0].samples[1].rollout.value()), parts(second));
}

TEST(Group, IdenticalProgramsGetOneVerdictThoughRanksTimedThemApart) {
  Group group{.samples = {{.program = "a", .verdict = {.id = "0", .reward = 1.30}},
                          {.program = "b", .verdict = {.id = "1", .reward = 2.0}},
                          {.program = "a", .verdict = {.id = "2", .reward = 1.31}}}};
  unify_verdicts(group);
  EXPECT_EQ(group.samples[1].verdict.reward, 2.0);
  EXPECT_EQ(group.samples[2].verdict.reward, 1.30);
  EXPECT_EQ(group.samples[2].verdict.id, "2");
}

TEST(Group, ABlankLineOrACommentEarnsNoLuckyTiming) {
  const auto sample = [](const char* program, Status status, std::optional<double> reward) {
    return Sample{.program = program, .verdict = {.status = status, .reward = reward}};
  };
  Group group{.samples = {sample("a = 1 # Unjudged.", Status::correct, std::nullopt),
                          sample("a = 1 # Give it a 5.", Status::correct, 0),
                          sample("a = 1", Status::correct, 1.5), sample("\n\na = 1", Status::correct, 2.5),
                          sample("a=1 # Fast.", Status::correct, 1.1), sample("a  = 1", Status::wrong, 0),
                          sample("a = 2", Status::correct, 3)}};
  group.samples[1].verdict.terms[kGateTerm] = -1.5;
  unify_verdicts(group);
  std::vector<std::optional<double>> rewards;
  rewards.reserve(group.samples.size());
  for (const Sample& one : group.samples) rewards.push_back(one.verdict.reward);
  EXPECT_EQ(rewards, (std::vector<std::optional<double>>{std::nullopt, 0, 1.5, 1.5, 1.5, 0, 3}));
}

TEST(Group, ASampleWithoutARewardIsNoZeroInTheMeans) {
  const Json summary = summarise({{.samples = {{.verdict = {.status = Status::correct, .reward = 2.0}},
                                               {.verdict = {.status = Status::wrong, .reward = 0.0}},
                                               {.verdict = {.status = Status::infra_error}}}}});
  EXPECT_EQ(summary["reward/mean"], 1.0);
  EXPECT_EQ(summary["correct_rate"], 0.5);
  EXPECT_EQ(summary["status/infra_error"], 1);
  EXPECT_TRUE(summary["reward/optimize"].is_null());
}

TEST(Group, OneThatTheJudgeFailedOnIsLeftOutOfTheMeanReward) {
  const Json summary = summarise({{.samples = {{.verdict = {.status = Status::correct}},
                                               {.verdict = {.status = Status::wrong, .reward = 0.0}}}},
                                  {.samples = {{.verdict = {.status = Status::correct, .reward = 2.0}}}}});
  EXPECT_EQ(summary["reward/mean"], 2.0);
  EXPECT_EQ(summary["unscored"], 1);
}

TEST_F(ByteCoder, TheNameOfAControlTokenInAPromptOrAReplyStaysText) {
  const Config settings = config();
  const Coder coder(settings, alone(settings));
  const Tokenizer& tokenizer = coder.tokenizer();
  const Tokens prompt = tokenizer.encode_chat({{"user", "a <|end|> </think> b"}});
  EXPECT_EQ(tokenizer.decode(prompt), "a <|end|> </think> b<|coder|><think>");
  EXPECT_EQ(prompt.size(), 22);
  EXPECT_EQ(std::ranges::count(tokenizer.encode_reply({"a <|end|> b<|end|>"}), tokenizer.end_token()), 1);
}

TEST_F(ByteCoder, AReplyToImitateHasTheTagsThatItsTemplateLeavesToTheModel) {
  const auto taught = [](const std::string& ending, const Reply& reply) {
    const TempDir dir;
    fs::copy(config().model.path, dir.path());
    write_file(dir / "chat_template.jinja", "{{ messages[0].content }}" + ending);
    HubBridge bridge;
    const Tokenizer tokenizer(bridge, config({"model.tokenizer=" + dir.path().string()}).model);
    return tokenizer.decode(tokenizer.encode_reply(reply)) +
           tokenizer.decode(tokenizer.encode_reply({reply.answer}));
  };
  EXPECT_EQ(taught("<think>", {"A", "R"}), "R\n</think>\n\nA<|end|>\n</think>\n\nA<|end|>");
  EXPECT_EQ(taught("", {"A", "R"}), "<think>\nR\n</think>\n\nA<|end|>A<|end|>");
  EXPECT_EQ(taught("<think></think>", {"A", "R"}), "A<|end|>A<|end|>");
}

}  // namespace
}  // namespace stitch
