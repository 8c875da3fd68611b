#include "trainer/resume_rules.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "config/verdict_keys.h"

namespace stitch {
namespace {

/// The starts of the keys that say where and how fast a run goes, and not what it computes.
constexpr std::array kFreeToChange{"run.dir",
                                   "run.accept_changes",
                                   "serve.",
                                   "run.timeout_s",
                                   "run.join_timeout_s",
                                   "run.silence_s",
                                   "run.memory_gb",
                                   "reward.deadline_s",
                                   "reward.max_lost_share",
                                   "reward.terms_timeout_s",
                                   "train.decay_steps",
                                   "model.device",
                                   "rollout.max_batch",
                                   "rollout.kv_cache_gb",
                                   "reward.worker",
                                   "reward.judge.endpoint",
                                   "reward.judge.timeout_s",
                                   "reward.judge.retries",
                                   "reward.judge.concurrency",
                                   "reward.judge.cache",
                                   "sandbox.",
                                   "train.steps",
                                   "train.micro_batch_tokens",
                                   "train.logit_chunk_tokens",
                                   "train.activation_",
                                   "checkpoint.",
                                   "eval.",
                                   "agents."};

bool names_data(const std::string& key) {
  constexpr std::array<std::string_view, 6> kKeys{"data.tasks",      "data.held_out", "data.held_out_ids",
                                                  "data.validation", "data.feedback", "sft.data"};
  return std::ranges::count(kKeys, key) > 0;
}

bool may_change(const std::string& key, const Config& config) {
  if (config.run.accept_changes && (is_sandbox_limit(key) || names_data(key))) return true;
  // These have no effect there.
  if (config.sandbox.profile == Profile::kernelbench &&
      (key == "sandbox.precision" || key == "sandbox.baseline"))
    return true;
  return !decides_verdicts(key) &&
         std::ranges::any_of(kFreeToChange, [&](const char* start) { return key.starts_with(start); });
}

}  // namespace

void require_same_run(const Config& stored, const Config& config) {
  std::vector<std::string> changes;
  bool acceptable = true;
  for (size_t i = 0; i < stored.section.keys().size(); ++i) {
    const Key& before = stored.section.keys()[i];
    const Key& now = config.section.keys()[i];
    if (before.value == now.value || may_change(now.name, config)) continue;
    changes.push_back(cat(now.name, " was ", head(before.value, 200), " and is ", head(now.value, 200)));
    acceptable = acceptable && (is_sandbox_limit(now.name) || names_data(now.name));
  }
  const int64_t decay_end = stored.train.decay_end();
  if (stored.train.schedule != Schedule::constant && decay_end != config.train.decay_end()) {
    changes.push_back(cat("the learning rate's schedule ended at step ", decay_end, " and ends at ",
                          config.train.decay_end(), " (train.decay_steps=", decay_end, " keeps it)"));
    acceptable = false;
  }
  if (changes.empty()) return;
  throw UserError(config.run.dir, " holds another run: ", join(changes, ", "), "; choose another run.dir",
                  acceptable ? ", or go on with run.accept_changes=true" : "");
}

}  // namespace stitch
