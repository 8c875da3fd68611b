#pragma once

#include "config/section.h"

namespace stitch {

enum class SpeedupScale { linear, log, none };

/// One skill's departures from the formula's constants.
struct SkillRewardOptions {
  Section section;
  std::optional<double> tau =
      section.optional_number("tau", at_least(0), "Replaces reward.tau for this skill.");
  std::optional<double> lambda =
      section.optional_number("lambda", at_least(0).below(2), "Replaces reward.lambda for this skill.");
  std::optional<double> r_max =
      section.optional_number("r_max", above(0), "Replaces reward.r_max for this skill.");
  std::optional<SpeedupScale> speedup = section.optional_choice<SpeedupScale>(
      "speedup", {"linear", "log", "none"}, "Replaces reward.speedup for this skill.");
};

/// What a program earns that is not correct.
struct CreditOptions {
  Section section;
  double wrong =
      section.number("wrong", 0, {}, "The reward of a program that runs, and gives another result.");
  double runtime_error = section.number("runtime_error", 0, {}, "Of one that fails as it runs.");
  double timeout = section.number("timeout", 0, {}, "Of one that takes too long.");
  double compile_error = section.number("compile_error", 0, {}, "Of one that does not build.");
  double no_code = section.number("no_code", 0, {}, "Of a reply without a program.");
  double no_kernel = section.number("no_kernel", 0, {}, "Of a right program whose own code does nothing.");
  double violation =
      section.number("violation", 0, {}, "Of one that breaks a rule, or fails a gate of the rubric.");
};

struct JudgeOptions {
  Section section;
  std::string endpoint = section.as(kByNode | kFreeOnResume)
                             .url("endpoint",
                                  "An OpenAI-compatible API, such as http://localhost:8000/v1, whose key "
                                  "is read from STITCH_JUDGE_API_KEY. "
                                  "Empty: the built-in judge.");
  std::string model = section.text("model", "", "The judging model's name at that endpoint.");
  std::optional<double> temperature = section.optional_number(
      "temperature", at_least(0).up_to(2), "Of the judge's sampling. null: the server's own.", 0);
  int64_t max_tokens = section.integer("max_tokens", 0, at_least(0), "Of one answer. 0: the server's limit.");
  std::map<std::string, std::string> request = section.table(
      "request",
      "Further fields of each request, such as reasoning_effort or chat_template_kwargs.enable_thinking.");
  double timeout_s = section.as(kFreeOnResume).number("timeout_s", 300, above(0), "Time for one answer.");
  int64_t retries = section.as(kFreeOnResume)
                        .integer("retries", 40, at_least(0).up_to(100),
                                 "Further tries while the server is down or full; 40 take 9 minutes. "
                                 "Other faults, and invalid answers, get at most 4.");
  int64_t concurrency =
      section.as(kFreeOnResume)
          .integer("concurrency", 8, at_least(1).up_to(1024), "Requests at once from a rank.");
  bool cache =
      section.as(kFreeOnResume).flag("cache", true, "Keep answers in sandbox.cache_dir, and reuse them.");
};

struct RewardOptions {
  Section section;
  double tau = section.number("tau", 0.3, at_least(0), "Added to the speedup: what being correct is worth.");
  double lambda = section.number("lambda", 1.0, at_least(0).below(2), "The weight of the rubric.");
  double r_max = section.number("r_max", 5, above(0), "The highest reward.");
  SpeedupScale speedup = section.choice<SpeedupScale>(
      "speedup", {"linear", "log", "none"},
      "log is log2(1 + speedup); none counts every speedup as 1 and keeps timings out of feedback.");
  double deviation_floor = section.as(kPlain).number(
      "deviation_floor", 0.1, at_least(0), "The least spread by which a group's advantages are divided.");
  bool divide_by_spread = section.as(kPlain).flag(
      "divide_by_spread", true, "Divide a group's advantages by the spread of its rewards.");
  double overlong_share = section.as(kPlain).number(
      "overlong_share", 0, at_least(0).up_to(1),
      "In training, a reply is penalised as it enters this last share of rollout.max_reply_tokens.");
  double overlong_penalty = section.as(kPlain).number("overlong_penalty", 1, at_least(0),
                                                      "What that takes from a reply of the full length.");
  std::string rubric = section.as(kByNode | kDecidesRewards)
                           .path("rubric", "", "A YAML file of rubric dimensions. Empty: Stitch's own.");
  std::map<std::string, std::string> dimensions =
      section.table("dimensions", "Changes to that rubric: NAME.weight, NAME.gate or NAME.text.");
  std::vector<std::string> terms = section.paths(
      "terms", "Your own Python functions, each as FILE.py:NAME, whose numbers are added to the reward.");
  double terms_timeout_s = section.as(kFreeOnResume)
                               .number("terms_timeout_s", 60, at_least(0),
                                       "Time for those functions to answer about one reply. 0: no limit.");
  std::map<std::string, std::string> term_weights =
      section.table("term_weights", "Their weights, by the names that they return. Any other has 1.");
  std::vector<std::string> workers =
      section.as(kFreeOnResume)
          .urls("workers",
                "URLs of workers, whose token is read from STITCH_WORKER_TOKEN. Empty: one is started here.");
  double worker_timeout_s = section.as(kFreeOnResume)
                                .number("worker_timeout_s", 3600, above(0),
                                        "Time for a worker's verdict, the wait in its queue included.");
  double deadline_s = section.as(kFreeOnResume)
                          .number("deadline_s", 7200, above(0).up_to(1e6),
                                  "If a rank waits so long for its next reward, retries included, the rest "
                                  "of the round count as lost.");
  double max_lost_share =
      section.as(kFreeOnResume)
          .number("max_lost_share", 0.5, at_least(0).up_to(1),
                  "Training stops if workers or judge lose more than this share of a step's programs.");
  SkillRewardOptions generate{section / "generate"};
  SkillRewardOptions optimize{section / "optimize"};
  CreditOptions credit{section / "credit"};
  JudgeOptions judge{section / "judge"};
};

}  // namespace stitch
