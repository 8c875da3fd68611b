#include "trainer/grpo.h"

#include "common/error.h"
#include "common/log.h"
#include "common/stopwatch.h"
#include "model/device.h"
#include "reward/advantage.h"
#include "rollout/collector.h"
#include "rollout/node_workers.h"
#include "tasks/prompt_stream.h"
#include "trainer/grpo_update.h"
#include "trainer/outage_watch.h"
#include "trainer/run.h"

namespace stitch {
namespace {

constexpr double kHighCutOffRate = 0.25;
constexpr int64_t kMostSkipsInARow = 1000;

void assign_advantages(Group& group, double deviation_floor) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(group.samples.size());
  for (const Sample& sample : group.samples) verdicts.push_back(sample.verdict);
  const auto values = advantages(verdicts, deviation_floor);
  for (size_t i = 0; i < values.size(); ++i) group.samples[i].advantage = values[i];
}

class Grpo : public Method {
 public:
  Grpo(const Config& config, PromptStream prompts, Run& run, std::vector<WorkerAddress> workers)
      : config_(config),
        run_(run),
        prompts_(std::move(prompts)),
        collector_(config, run.coder(), std::move(workers)),
        update_(run.coder().policy(), config) {}

  StepLog step(int64_t index) override {
    const Random random(config_.run.seed);
    Stopwatch watch;
    Json times;
    int64_t skipped = 0;

    Round round = collector_.sample(next_prompts(skipped), mini_batch_size(config_.train),
                                    random.fork("replies").fork(index), cat(index),
                                    random.fork("checks").fork(index / config_.train.reseed_every).next());
    times["time/sample"] = watch.lap();

    std::vector<Group> groups = collector_.score(std::move(round));
    for (Group& group : groups) assign_advantages(group, config_.reward.deviation_floor);
    outages_.observe(groups);
    times["time/score"] = watch.lap();

    Json update;
    with_lease(run_.coder().device(),
               [&] { update = update_.apply(groups, run_.optimiser(), run_.coder().ranks()); });
    times["time/update"] = watch.lap();

    learn_about_tasks(groups);
    Json metrics = summarise(groups);
    metrics["prompts/skipped"] = skipped;
    metrics.update(update);
    metrics.update(times);
    return report(index, groups, metrics);
  }

  Json state() const override { return {{"prompts", prompts_.state()}}; }
  void restore(const Json& state) override { prompts_.restore(state.at("prompts")); }

 private:
  std::vector<EncodedPrompt> next_prompts(int64_t& skipped) {
    std::vector<EncodedPrompt> prompts;
    for (int64_t in_a_row = 0; std::ssize(prompts) < config_.train.prompts;) {
      if (auto prompt = collector_.encoder().encode(prompts_.next())) {
        prompts.push_back(std::move(*prompt));
        skipped += std::exchange(in_a_row, 0);
      } else if (++in_a_row == kMostSkipsInARow) {
        config_.rollout.section.reject("max_prompt_tokens",
                                       cat(in_a_row, " prompts in a row were longer; raise it"));
      }
    }
    return prompts;
  }

  /// Keeps the programs for later optimize prompts, and drops the tasks that are at fault.
  void learn_about_tasks(const std::vector<Group>& groups) {
    std::set<std::string> dropped;
    for (const Group& group : groups) {
      const Task& task = group.asked.prompt.task;
      for (const Sample& sample : group.samples) {
        const Verdict& verdict = sample.verdict;
        if (verdict.status == Status::bad_task && dropped.insert(task.source).second) {
          if (run_.coder().ranks().is_first()) {
            log::warning("the task ", task.id, " is left out from now on: ", verdict.feedback);
          }
          prompts_.exclude(task);
        } else if (sample.program && earns_reward(verdict.status)) {
          prompts_.remember(task, {*sample.program, verdict.feedback, verdict.speedup});
        }
      }
    }
  }

  StepLog report(int64_t index, const std::vector<Group>& groups, const Json& metrics) const {
    if (!run_.coder().ranks().is_first()) return {};
    if (const double rate = metrics["cut_off_rate"]; rate > kHighCutOffRate) {
      log::warning(fixed(100 * rate, 0),
                   "% of the replies were cut off; raise rollout.max_reply_tokens, or set ",
                   "rollout.thinking_budget");
    }
    if (const int64_t lost = metrics["unscored"]; lost > 0) {
      log::warning(lost, " replies could not be scored; samples.jsonl says why");
    }
    return {metrics, sample_rows(groups, {{"step", index}}),
            cat("reward ", show_metric(metrics["reward/mean"], 3), "  correct ",
                show_metric(metrics["correct_rate"], 2), "  kl ", show_metric(metrics["kl"], 4),
                "  seconds: sample ", show_metric(metrics["time/sample"], 1), ", score ",
                show_metric(metrics["time/score"], 1), ", update ", show_metric(metrics["time/update"], 1))};
  }

  const Config& config_;
  Run& run_;
  PromptStream prompts_;
  Collector collector_;
  GrpoUpdate update_;
  OutageWatch outages_;
};

}  // namespace

void train_grpo(const Config& config) {
  if (config.train.mini_batch > config.train.prompts) {
    config.train.section.reject("mini_batch",
                                cat("cannot exceed train.prompts, which is ", config.train.prompts));
  }
  PromptStream prompts(load_dataset(config.data, config.run.seed).train, config.data, config.run.seed);
  NodeWorkers workers(config);
  Run run(config, "train");
  Grpo grpo(config, std::move(prompts), run, workers.addresses(run.coder().ranks()));
  run.complete(grpo);
}

}  // namespace stitch
