#include <iostream>

#include "cli/command.h"
#include "cli/trainer_library.h"
#include "common/error.h"
#include "common/resources.h"
#include "evaluation/judge_bench.h"
#include "reward/scoring.h"
#include "reward/service/local_worker.h"

namespace stitch {
namespace {

constexpr int64_t kDefaultStockRows = 16;
constexpr int64_t kDecodePromptTokens = 1024;
constexpr int64_t kDecodeReplyTokens = 512;
constexpr int64_t kUpdateTokens = 2048;

SpeedOptions speed_options(const Arguments& given, int64_t prompt_tokens, int64_t reply_tokens) {
  const std::string baseline = given.contains("--baseline") ? given.at("--baseline") : "compile";
  if (baseline != "compile" && baseline != "eager" && baseline != "none") {
    throw UserError("--baseline: expected compile, eager or none, found \"", baseline, "\"");
  }
  return {count_in(given, "--prompt-tokens", 1, prompt_tokens),
          count_in(given, "--reply-tokens", 1, reply_tokens), baseline, given.contains("--zipf"),
          given.contains("--replay") ? given.at("--replay") : ""};
}

std::vector<Flag> speed_flags(int64_t prompt_tokens, const std::string& reply_help, int64_t reply_tokens) {
  return {{"--prompt-tokens", cat("The length of each prompt; by default ", prompt_tokens)},
          {"--reply-tokens", cat(reply_help, "; by default ", reply_tokens)},
          {"--baseline", "How Transformers runs: compile (the default), eager, or none"}};
}

void bench_reward(const Config& config, const Arguments& given) {
  become_worker(config, {{"bench",
                          {{"input", required(given, "--input")},
                           {"stock", count_in(given, "--stock", 0, kDefaultStockRows)},
                           {"build_only", given.contains("--build-only")},
                           {"cold_only", given.contains("--cold-only")}}}});
}

void judge_pairs(const Config& config, const Arguments& given) {
  const fs::path file =
      given.contains("--pairs") ? fs::path(given.at("--pairs")) : resource("data/judge/pairs.jsonl");
  Scoring scoring(config, false);
  const Json figures =
      bench_judge(scoring.scorer, load_rubric(config.reward.rubric, config.reward.dimensions),
                  load_pairs(file, scoring.scorer.sandbox().target), config.run.seed);
  std::cout << dump(figures, 2) << '\n';
  if (figures.at("unjudged") != 0)
    throw Error(cat(figures.at("unjudged"), " of the pairs were not judged; their problem says why"));
}

}  // namespace

Command bench_judge_command() {
  return {
      .name = "judge",
      .summary =
          "Measure how often the judge ranks pairs of programs as they are labelled, and print that as JSON",
      .example =
          "stitch bench judge reward.judge.endpoint=http://localhost:8000/v1 "
          "reward.judge.model=Qwen/Qwen3-32B",
      .flags = {{"--pairs",
                 "JSON Lines with the paths task, better and worse; by default Stitch's own pairs"}},
      .run = judge_pairs};
}

Command bench_reward_command() {
  return {.name = "reward",
          .summary = "Measure scoring beside stock load_inline, and print the figures as JSON",
          .example = "stitch bench reward --input rows.jsonl --stock 8 --build-only",
          .flags = {{"--input", "JSON Lines with id, reference and candidate"},
                    {"--stock", cat("How many rows, evenly spaced, also take the stock path; by default ",
                                    kDefaultStockRows)},
                    {"--build-only", "Only build the candidates, which needs nvcc but no GPU", false},
                    {"--cold-only", "Do not score the rows again with a warm cache", false}},
          .run = bench_reward};
}

Command bench_decode_command() {
  std::vector<Flag> flags = speed_flags(
      kDecodePromptTokens, "The replies' length around which steps are timed", kDecodeReplyTokens);
  flags.push_back({"--zipf", "Bias the routers of a mixture, so that a few experts take most tokens", false});
  flags.push_back({"--replay",
                   "JSON Lines with reference and candidate. The model writes these programs, up to "
                   "--reply-tokens or else rollout.max_reply_tokens, with drafts and without"});
  return {
      .name = "decode",
      .summary =
          "Measure a decode step beside Transformers and the device's floor, and print the figures as JSON",
      .example =
          "stitch bench decode model.shape=qwen3-8b model.lora.rank=128 train.prompts=8 rollout.replies=8",
      .flags = std::move(flags),
      .run = [](const Config& config, const Arguments& given) {
        const int64_t reply_tokens =
            given.contains("--replay") ? config.rollout.max_reply_tokens : kDecodeReplyTokens;
        std::cout << dump(trainer_library().bench_decode(
                              config, speed_options(given, kDecodePromptTokens, reply_tokens)),
                          2)
                  << '\n';
      }};
}

Command bench_update_command() {
  return {
      .name = "update",
      .summary =
          "Measure an update beside Transformers with PEFT and the device's floor, and print the figures as "
          "JSON",
      .example =
          "stitch bench update model.shape=qwen3-8b model.lora.rank=128 train.prompts=1 rollout.replies=8",
      .flags = speed_flags(kUpdateTokens, "The length of each reply", kUpdateTokens),
      .run = [](const Config& config, const Arguments& given) {
        std::cout << dump(trainer_library().bench_update(config,
                                                         speed_options(given, kUpdateTokens, kUpdateTokens)),
                          2)
                  << '\n';
      }};
}

}  // namespace stitch
