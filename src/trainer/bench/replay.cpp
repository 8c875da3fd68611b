#include "trainer/bench/replay.h"

#include "common/error.h"
#include "common/log.h"
#include "common/stopwatch.h"
#include "model/device.h"
#include "reward/submissions.h"
#include "rollout/coder.h"
#include "rollout/engine/sampler.h"
#include "rollout/prompt_encoder.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

constexpr int64_t kRandomReplyTokens = 256;

/// A prompt, and the replies that the model is made to write.
struct Script {
  Tokens prompt;
  std::vector<Tokens> replies;
};

/// One for each task, with its first rollout.replies programs. Random tokens in front bring a prompt to its
/// length.
std::vector<Script> read_scripts(const Config& config, const SpeedOptions& options, const Coder& coder,
                                 Random& random) {
  const Tokenizer& tokenizer = coder.tokenizer();
  const PromptEncoder encoder({config.data.prompts, {"cuda", "strict", "a GPU"}}, tokenizer, INT64_MAX);
  std::vector<Script> scripts;
  std::map<std::string, size_t> places;
  for (const Submission& row : load_submissions(options.replay, 0)) {
    const auto [place, is_new] = places.try_emplace(row.prompt.task.source, scripts.size());
    if (is_new) {
      const Tokens asked = encoder.tokens_of(row.prompt);
      Tokens prompt = random_tokens(random, std::max<int64_t>(options.prompt_tokens - std::ssize(asked), 0),
                                    coder.policy());
      prompt.insert(prompt.end(), asked.begin(), asked.end());
      scripts.push_back({std::move(prompt)});
    }
    if (auto& replies = scripts[place->second].replies; std::ssize(replies) < config.rollout.replies)
      replies.push_back(
          tokenizer.encode_reply({.answer = cat("```python\n", text_of(row.program), "\n```")}));
  }
  if (scripts.empty()) throw UserError("--replay: ", options.replay, " holds no rows");
  return scripts;
}

/// train.prompts scripts go at once. Time and tokens count from the end of a batch's first burst, and so
/// without its prefill.
Json replay(const Config& config, const Coder& coder, std::span<const Script> scripts, int64_t most_tokens,
            int64_t draft_tokens) {
  RolloutOptions options = config.rollout;
  options.draft_tokens = draft_tokens;
  const ReplyRules rules{.max_tokens = most_tokens, .end_tokens = {coder.tokenizer().end_token()}};
  const Sampler sampler(coder.policy().decoder(), options, rules, kBurstSteps);
  DecodeCounts all;
  int64_t tokens = 0;
  int64_t timed_tokens = 0;
  double seconds = 0;
  for (size_t first = 0; first < scripts.size(); first += config.train.prompts) {
    std::vector<ReplyWriter> writers;
    for (const Script& script :
         scripts.subspan(first, std::min<size_t>(config.train.prompts, scripts.size() - first))) {
      for (const Tokens& reply : script.replies)
        writers.emplace_back(script.prompt, Random(0), rules).dictate(reply);
    }
    const auto written = [&] {
      int64_t count = 0;
      for (const ReplyWriter& writer : writers) count += std::ssize(writer.rollout().sequence.reply);
      return count;
    };
    std::optional<Stopwatch> watch;
    const DecodeCounts counts = sampler.complete(coder.policy().weights(), writers, {}, [&] {
      if (!watch) timed_tokens -= written();
      seconds += watch ? watch->lap() : watch.emplace().lap();
    });
    all = {all.steps + counts.steps, all.reply_steps + counts.reply_steps, all.drafted + counts.drafted};
    tokens += written();
    timed_tokens += written();
  }
  if (timed_tokens == 0) throw UserError("the replies are too short to time; raise --reply-tokens");
  return {{"tokens", tokens},
          {"steps", all.steps},
          {"drafted_tokens", all.drafted},
          {"tokens_per_reply_step", static_cast<double>(tokens) / static_cast<double>(all.reply_steps)},
          {"tokens_per_s", static_cast<double>(timed_tokens) / seconds}};
}

Json compare(const Config& config, const Coder& coder, std::span<const Script> scripts, int64_t most_tokens) {
  const Json plain = replay(config, coder, scripts, most_tokens, 0);
  log::info("without drafts: ", dump(plain));
  const Json drafted = replay(config, coder, scripts, most_tokens, config.rollout.draft_tokens);
  log::info("with drafts: ", dump(drafted));
  return {{"plain", plain},
          {"drafts", drafted},
          {"speedup", drafted["tokens_per_s"].get<double>() / plain["tokens_per_s"].get<double>()}};
}

}  // namespace

Json bench_replay(const Config& config, const SpeedOptions& options) {
  Rank rank = alone(config);
  rank.shard.count = config.model.tensor_parallel;
  const Coder coder(config, rank);
  Random random(config.run.seed);
  const std::vector<Script> scripts = read_scripts(config, options, coder, random);
  std::vector<Script> noise(scripts.begin(),
                            scripts.begin() + std::min(config.train.prompts, std::ssize(scripts)));
  for (Script& script : noise) {
    for (Tokens& reply : script.replies) reply = random_tokens(random, kRandomReplyTokens, coder.policy());
  }
  Json report{{"version", 1},
              {"device", device_name(rank.device)},
              {"tokenizer", config.model.tokenizer.empty() ? config.model.path : config.model.tokenizer}};
  with_lease(rank.device, [&] {
    replay(config, coder, noise, 2 * kBurstSteps, 0);  // Libraries set themselves up.
    report["random_tokens"] = compare(config, coder, noise, kRandomReplyTokens);
    report["programs"] = compare(config, coder, scripts, options.reply_tokens);
  });
  return report;
}

}  // namespace stitch
