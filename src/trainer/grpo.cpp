#include "trainer/grpo.h"

#include "common/error.h"
#include "common/log.h"
#include "common/stopwatch.h"
#include "model/device.h"
#include "reward/files_digest.h"
#include "reward/group_advantages.h"
#include "rollout/node_workers.h"
#include "rollout/policy_evaluator.h"
#include "tasks/prompt_stream.h"
#include "trainer/agreement.h"
#include "trainer/backlog.h"
#include "trainer/grpo_update.h"
#include "trainer/learning_watch.h"
#include "trainer/outage_watch.h"
#include "trainer/run.h"

namespace stitch {
namespace {

constexpr double kHighCutOffRate = 0.25;
constexpr int64_t kMostSkipsInARow = 1000;

/// What a step adds up over its rounds, by the names of metrics.jsonl.
using Totals = std::map<std::string, double>;

void check_options(const TrainOptions& train) {
  if (train.mini_batch > train.prompts) {
    train.section.reject("mini_batch", cat("cannot exceed train.prompts, which is ", train.prompts));
  }
  if (train.redraws > 0 && train.kl > 0) {
    train.section.reject("redraws",
                         "needs train.kl=0, since a group without spread still carries the KL term");
  }
}

/// What a run is asked, which is read before the model loads so that a mistake shows at once.
struct TrainingData {
  Dataset dataset;
  PromptStream prompts;
  std::vector<Prompt> evaluated;  ///< Empty without eval.every.
  std::vector<Prompt> validated;
};

TrainingData load_training_data(const Config& config) {
  Dataset dataset = load_dataset(config.data, config.run.seed);
  PromptStream prompts(dataset.train, config.data, config.run.seed);
  TrainingData data{std::move(dataset), std::move(prompts)};
  if (config.eval.every > 0) {
    data.evaluated = evaluation_prompts(data.dataset, config.eval);
    data.validated = validation_prompts(data.dataset, config);
  }
  return data;
}

std::string describe_evaluation(const Json& summary) {
  return cat("  eval: reward ", show_metric(summary["reward/mean"], 3), ", correct ",
             show_metric(summary["correct_rate"], 2));
}

std::string describe_step(Json metrics) {
  const auto show = [&](const char* label, const char* name, int decimals) {
    return label + show_metric(metrics[name], decimals);
  };
  return cat(show("reward ", "reward/mean", 3), show("  correct ", "correct_rate", 2),
             show("  speedup ", "speedup/mean", 2), show("  hacks ", "hack_rate", 2),
             show("  no signal ", "no_signal_rate", 2), show("  tokens ", "reply_tokens/mean", 0),
             show("  kl ", "kl", 4), show("  grad ", "grad_norm", 3),
             show("  seconds: sample ", "time/sample", 1), show(", score ", "time/score", 1),
             show(", update ", "time/update", 1));
}

class Grpo : public Method {
 public:
  Grpo(const Config& config, TrainingData data, Run& run, std::vector<WorkerAddress> workers)
      : config_(config),
        run_(run),
        prompts_(std::move(data.prompts)),
        collector_(config, run.coder(), std::move(workers)),
        update_(run.coder().policy(), config),
        inputs_(fingerprints(config, data.dataset, run.coder().tokenizer(), collector_.scorer().sandbox())),
        reward_files_(short_files_digest(config.reward)) {
    seen_before_ = run.provenance().remove_seen(data.evaluated, data.dataset);
    for (const Prompt& prompt : data.dataset.train) run.provenance().add(prompt.task);
    if (!data.evaluated.empty()) evaluator_.emplace(config, data.evaluated, collector_);
    if (!data.validated.empty()) validator_.emplace(config, data.validated, collector_);
    if (config.train.staleness > 0 && !collector_.scores_apart() && run.coder().ranks().is_first()) {
      log::warning(
          "with train.staleness, candidates compete with the trainer for its GPUs or cores; give them their "
          "own in sandbox.devices or reward.workers");
    }
  }

  StepLog step(int64_t index) override {
    const size_t wanted = config_.train.prompts;
    Totals totals{{"time/sample", 0}, {"idle/sample", 0}, {"tokens/drafted", 0}, {"tokens/accepted", 0}};
    const int64_t last_ahead = std::min(index + config_.train.staleness, config_.train.steps - 1);
    for (int64_t next = index + std::ssize(backlog_); next <= last_ahead; ++next) {
      backlog_.push_back(sample(wanted, next, 0, totals));
      backlog_.back().sampled_in = index;
    }
    StepRound due = std::move(backlog_.front());
    backlog_.pop_front();

    std::vector<Group> groups;
    score(due.round, groups, totals);
    for (int64_t redraw = 1; redraw <= config_.train.redraws; ++redraw) {
      const size_t count = prompts_to_redraw(groups, wanted);
      if (count == 0) break;
      StepRound more = sample(count, index, redraw, totals);
      due.skipped += more.skipped;
      score(more.round, groups, totals);
    }
    drop_surplus(groups, wanted);
    outages_.observe(groups);

    const Stopwatch watch;
    Json metrics = summarise(groups);
    metrics.update({{"no_signal_rate", no_signal_rate(groups)},
                    {"prompts/skipped", due.skipped},
                    {"prompts/redrawn", groups.size() - wanted},
                    {"staleness", index - due.sampled_in}});
    with_lease(run_.coder().device(), [&] {
      const log::Progress progress("");
      progress.show([] { return "updating"; });
      metrics.update(update_.apply(groups, run_.optimiser(), run_.coder().replicas()));
    });
    totals["time/update"] = watch.seconds();
    metrics.update(Json(totals));

    learn_about_tasks(groups);
    metrics["excluded_tasks"] = prompts_.excluded();
    StepLog log = report(index, groups, metrics);
    const int64_t done = index + 1;
    if (evaluator_ && (done % config_.eval.every == 0 || done == config_.train.steps)) evaluate(index, log);
    return log;
  }

  EvalLog evaluate_start() override {
    if (!evaluator_) return {};
    const PolicyReport report = evaluator_->measure();
    require_rewards(report.groups, config_.reward.max_lost_share);
    log::info("step 0/", config_.train.steps, describe_evaluation(report.summary));
    return log_of(report, -1);
  }

  const Fingerprints& inputs() const override { return inputs_; }

  MethodState state() const override {
    auto [rounds, table] =
        store_backlog(backlog_, run_.coder().policy().decoder().architecture().route_width());
    return {{{"prompts", prompts_.state()}, {"backlog", std::move(rounds)}}, std::move(table)};
  }
  void restore(const MethodState& state) override {
    prompts_.restore(state.json.at("prompts"));
    if (!state.is_stale) backlog_ = resume_backlog(state.json.at("backlog"), state.table, collector_);
  }

 private:
  /// A round for the step `index`: its first, or a redraw.
  StepRound sample(size_t count, int64_t index, int64_t redraw, Totals& totals) {
    const Stopwatch watch;
    const Random random(config_.run.seed);
    const Random replies = random.fork("replies").fork(index);
    int64_t skipped = 0;
    Round round = collector_.sample(next_prompts(count, skipped), config_.rollout.replies,
                                    redraw == 0 ? replies : replies.fork("redraw").fork(redraw),
                                    {redraw == 0 ? cat(index) : cat(index, ".", redraw),
                                     random.fork("checks").fork(index / config_.train.reseed_every).next()});
    totals["time/sample"] += watch.seconds();
    totals["idle/sample"] += round.sample_idle;
    totals["tokens/drafted"] += static_cast<double>(round.drafted);
    totals["tokens/accepted"] += static_cast<double>(round.accepted);
    return {std::move(round), index, skipped};
  }

  /// Adds the round's groups to the step's.
  void score(Round& round, std::vector<Group>& groups, Totals& totals) const {
    const Stopwatch watch;
    collector_.score(round);
    for (Group& group : round.groups) assign_advantages(groups.emplace_back(std::move(group)), config_);
    require_rewards(groups, config_.reward.max_lost_share);
    // The loss of one node's worker is a small share of a large job's rewards, but nothing would end it.
    if (const auto cause = collector_.scorer().outage()) {
      throw Error("no worker is left (", *cause, "). The same command resumes from the last checkpoint.");
    }
    totals["time/score"] += watch.seconds();
    totals["time/rewards"] += round.reward_seconds;
    totals["idle/score"] += round.score_idle;
  }

  EvalLog log_of(const PolicyReport& report, int64_t index) const {
    EvalResult result = evaluator_.value().result_of(report, {{"step", index}});
    Config plain = config_;
    plain.eval.compare_compile = false;
    add_benchmark(result, plain, collector_.scorer().sandbox());
    return {std::move(result.sample_rows), std::move(result.summary)};
  }

  void evaluate(int64_t index, StepLog& log) const {
    const Stopwatch watch;
    const PolicyReport report = evaluator_.value().measure();
    require_rewards(report.groups, config_.reward.max_lost_share);
    for (const auto& [name, value] : report.summary.items()) log.metrics["eval/" + name] = value;
    if (validator_ || config_.eval.split == Split::train || config_.eval.split == Split::validation) {
      const PolicyReport validation = validator_ ? validator_->measure() : report;
      require_rewards(validation.groups, config_.reward.max_lost_share);
      for (const std::string name : {"reward/mean", "correct_rate"})
        log.metrics["validation/" + name] = validation.summary[name];
    }
    log.metrics["time/eval"] = watch.seconds();
    log.evaluation = log_of(report, index);
    log.progress += describe_evaluation(report.summary);
  }

  std::vector<EncodedPrompt> next_prompts(size_t count, int64_t& skipped) {
    std::vector<EncodedPrompt> prompts;
    for (int64_t in_a_row = 0; prompts.size() < count;) {
      if (auto prompt = collector_.encoder().encode(prompts_.next())) {
        prompt->earlier_programs = prompts_.programs_for(prompt->prompt.task);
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
    for (const Group& group : groups) {
      if (group.asked.prompt.skill == Skill::generate)
        prompts_.note_signal(group.asked.prompt.task, rewards_differ(group));
    }
    std::map<std::string, std::pair<const Task*, const Verdict*>>
        outcomes;  // A fault, unless some program ran.
    for (const Group& group : groups) {
      const Task& task = group.asked.prompt.task;
      for (const Sample& sample : group.samples) {
        const Verdict& verdict = sample.verdict;
        if (verdict.status == Status::bad_task) outcomes.try_emplace(task.source, &task, &verdict);
        if (has_run(verdict.status)) outcomes[task.source] = {&task, nullptr};
        if (sample.program && earns_reward(verdict.status))
          prompts_.remember(task, {*sample.program, verdict.feedback, verdict.speedup});
      }
    }
    for (const auto& [source, outcome] : outcomes) {
      const auto [task, fault] = outcome;
      const bool is_left_out = prompts_.note_outcome(*task, fault != nullptr);
      if (fault != nullptr && run_.coder().ranks().is_first())
        log::warning(
            "the task ", task->id,
            is_left_out ? " is left out from now on: " : " gave no rewards in this step: ", fault->feedback);
    }
  }

  StepLog report(int64_t index, const std::vector<Group>& groups, const Json& metrics) {
    if (!run_.coder().ranks().is_first()) return {};
    if (const auto seen = std::exchange(seen_before_, {}); !seen.empty()) {
      log::warning("evaluations leave out ", seen.size(),
                   " held-out prompts whose tasks the model was trained on, such as ", seen.front().task.id);
    }
    for (const std::string& warning : learning_.observe(metrics, groups)) log::warning(warning);
    if (const double rate = metrics["cut_off_rate"]; rate > kHighCutOffRate) {
      log::warning(fixed(100 * rate, 0),
                   "% of the replies were cut off; raise rollout.max_reply_tokens, or set ",
                   "rollout.thinking_budget");
    }
    if (const int64_t lost = metrics["unscored"]; lost > 0) {
      log::warning(lost, " replies could not be scored; samples.jsonl says why");
    }
    return {metrics, sample_rows(groups, {{"step", index}, {kRewardFiles, reward_files_}}),
            describe_step(metrics)};
  }

  const Config& config_;
  Run& run_;
  PromptStream prompts_;
  Collector collector_;
  GrpoUpdate update_;
  Fingerprints inputs_;
  std::string reward_files_;
  std::vector<Prompt> seen_before_;  ///< Left out of evaluations, until a warning has said so.
  std::optional<PolicyEvaluator> evaluator_;
  std::optional<PolicyEvaluator> validator_;
  OutageWatch outages_;
  LearningWatch learning_;
  Backlog backlog_;  ///< After the collector, whose scorer its rounds use.
};

}  // namespace

void check_training(const Config& config) {
  check_options(config.train);
  load_training_data(config);
  const Scorer scorer(config, {"cpu", "strict"}, nullptr);
  const PromptTemplates templates(config.data.prompts, scorer.sandbox());
  named_workers(config);
  HubBridge bridge;
  locate_model(bridge, config.model, /*with_weights=*/false);
}

void train_grpo(const Config& config) {
  check_options(config.train);
  run_as_rank(config, [&](const Rank& rank, Heartbeats& heartbeats) {
    TrainingData data = load_training_data(config);
    NodeWorkers workers(config);
    Run run(config, "train", rank, heartbeats);
    Grpo grpo(config, std::move(data), run, workers.addresses(*rank.ranks, run.resumes()));
    run.complete(grpo);
  });
}

}  // namespace stitch
