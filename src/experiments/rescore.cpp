#include "experiments/rescore.h"

#include "common/parallel.h"
#include "common/run_files.h"
#include "evaluation/intervals.h"
#include "reward/files_digest.h"
#include "reward/formula.h"
#include "reward/group_advantages.h"
#include "reward/scorer.h"
#include "reward/user_terms.h"
#include "tasks/extract.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

constexpr size_t kGroupsAtOnce = 32;  // Enough to keep a judge busy.

/// A group as it was logged, and as it is scored now.
struct Logged {
  std::vector<Json> rows;
  Group group;
};

void add_row(Logged& logged, JsonRow row) {
  const Json& json = row.value;
  if (json.at("version") != 1) throw UserError(row.where, ": a later release wrote this");
  if (logged.rows.empty()) {
    Prompt& prompt = logged.group.asked.prompt;
    prompt = prompt_in(json.at("prompt"));
    if (const auto speedup = optional_field<double>(json, "earlier_speedup")) {
      Attempt earlier = prompt.earlier.value_or(Attempt{});
      earlier.speedup = speedup;
      prompt.earlier = std::move(earlier);
    }
  }
  Sample& sample = logged.group.samples.emplace_back();
  sample.reply = json.at("reply");
  sample.tokens = json.at("reply_tokens");
  sample.cut_off = json.at("cut_off");
  json.get_to(sample.verdict);
  sample.verdict.evidence.user_terms.reset();
  logged.rows.push_back(std::move(row.value));
}

/// Whether any two replies compare otherwise, ties included.
bool is_reordered(const Json& before, const Json& after) {
  for (size_t i = 0; i < before.size(); ++i) {
    for (size_t j = 0; j < before.size(); ++j) {
      const bool are_ranked =
          !(before[i].is_null() || before[j].is_null() || after[i].is_null() || after[j].is_null());
      if (are_ranked && (before[i] < before[j]) != (after[i] < after[j])) return true;
    }
  }
  return false;
}

/// A shift or scale of a group's rewards moves its advantages only by rounding.
bool differs(const Json& logged, std::optional<double> advantage) {
  if (logged.is_null() || !advantage) return logged != or_null(advantage);
  return std::abs(logged.get<double>() - *advantage) > 1e-9;
}

void require_same_runs(const Config& then, const Config& now) {
  for (size_t i = 0; i < then.section.keys().size(); ++i) {
    const Key& key = now.section.keys()[i];
    if (const std::string& was = then.section.keys()[i].value; key.is(kDecidesVerdicts) && was != key.value) {
      now.section.reject(key.name, cat("the run had ", was, ", and rescore runs no program again"));
    }
  }
}

class Rescorer {
 public:
  Rescorer(const Config& config, Config then)
      : config_(config),
        then_(std::move(then)),
        rubric_(load_rubric(config.reward.rubric, config.reward.dimensions)),
        texts_(text_digests(rubric_)),
        terms_(config.reward),
        reward_files_(short_files_digest(config.reward)) {}

  void rescore(std::vector<Logged>& groups, const std::function<void(const Json&)>& write) {
    judge_again(groups);
    for (Logged& logged : groups) {
      reward(logged);
      report(logged, write);
    }
  }

  Json summary() const {
    return {{"version", 1},
            {"samples", samples_},
            {"groups", groups_},
            {"judged_again", judged_},
            {"unjudged", unjudged_},
            {"changed_rewards", changed_rewards_},
            {"changed_advantages", changed_advantages_},
            {"reward/mean", {{"before", before_.value()}, {"after", after_.value()}}},
            {"reordered_groups", reordered_.size()},
            {"reordered", reordered_}};
  }

 private:
  bool uses_model() const { return !config_.reward.judge.endpoint.empty(); }

  /// Weights and gates are nothing to a judge.
  bool needs_judge(const Verdict& verdict) const {
    if (verdict.status != Status::correct) return false;
    if (verdict.judge != judge_name(config_.reward.judge)) return true;
    const auto is_scored = [&](const Dimension& dimension) {
      return verdict.rubric.contains(dimension.name);
    };
    if (!verdict.rubric.empty() && !std::ranges::all_of(rubric_, is_scored)) return true;
    if (!uses_model()) return false;
    const auto& given = verdict.evidence.rubric_texts;
    return !given || !std::ranges::includes(*given, texts_);
  }

  void judge_again(std::vector<Logged>& groups) {
    std::vector<std::pair<const Prompt*, Sample*>> cases;
    for (Logged& logged : groups) {
      for (Sample& sample : logged.group.samples) {
        if (!needs_judge(sample.verdict)) continue;
        cases.emplace_back(&logged.group.asked.prompt, &sample);
      }
    }
    if (!cases.empty() && !judge_) judge_ = make_judge(config_, rubric_);
    failures_among(
        cases.size(), uses_model() ? config_.reward.judge.concurrency : 1,
        [&](size_t index) { return cases[index].second->verdict.id; },
        [&](size_t index) {
          Sample& sample = *cases[index].second;
          record_judgement(*judge_, rubric_, *cases[index].first,
                           files_in(extract_program(sample.reply).value_or("")), sample.verdict, {});
        });
    judged_ += cases.size();
    unjudged_ +=
        std::ranges::count_if(cases, [](const auto& each) { return each.second->verdict.rubric.empty(); });
  }

  void reward(Logged& logged) {
    Group& group = logged.group;
    const Formula formula = formula_for(config_.reward, group.asked.prompt.skill);
    for (Sample& sample : group.samples) {
      apply_formula(sample.verdict, formula, rubric_);
      mask_cut_off(sample, config_.rollout.cut_off);
      terms_.add_to(sample.verdict, sample.reply, group.asked.prompt);
    }
    assign_advantages(group, config_);
    // Which groups a step left out depended on the other groups that it drew.
    const bool was_dropped = then_.train.redraws > 0 && std::ranges::all_of(logged.rows, [](const Json& row) {
                               return row.at("advantage").is_null();
                             });
    for (Sample& sample : group.samples) {
      if (was_dropped) sample.advantage.reset();
    }
  }

  void report(Logged& logged, const std::function<void(const Json&)>& write) {
    Json before = Json::array();
    Json after = Json::array();
    for (size_t i = 0; i < logged.rows.size(); ++i) {
      Json& row = logged.rows[i];
      const Sample& sample = logged.group.samples[i];
      before.push_back(row.at("reward"));
      after.push_back(or_null(sample.verdict.reward));
      if (!before.back().is_null()) before_.add(before.back().get<double>());
      if (sample.verdict.reward) after_.add(*sample.verdict.reward);
      changed_rewards_ += before.back() != after.back() ? 1 : 0;
      const Json advantage = row.at("advantage");
      changed_advantages_ += differs(advantage, sample.advantage) ? 1 : 0;
      if (!write) continue;
      row.update(Json(sample.verdict));
      row.update({{kRewardFiles, reward_files_},
                  {"length_penalty", sample.length_penalty},
                  {"advantage", or_null(sample.advantage)},
                  {"logged_reward", before.back()},
                  {"logged_advantage", advantage}});
      write(row);
    }
    samples_ += logged.rows.size();
    ++groups_;
    if (!is_reordered(before, after)) return;
    const Json& first = logged.rows.front();
    reordered_.push_back({{"step", first.at("step")},
                          {"group", first.at("group")},
                          {"task", first.at("task")},
                          {"before", before},
                          {"after", after}});
  }

  const Config& config_;
  Config then_;
  Rubric rubric_;
  std::map<std::string, std::string> texts_;
  UserTerms terms_;
  std::string reward_files_;
  std::unique_ptr<Judge> judge_;  ///< Not reached before it is needed.

  size_t samples_ = 0;
  size_t groups_ = 0;
  size_t judged_ = 0;
  size_t unjudged_ = 0;
  size_t changed_rewards_ = 0;
  size_t changed_advantages_ = 0;
  Mean before_;
  Mean after_;
  Json reordered_ = Json::array();
};

}  // namespace

fs::path run_config_file(const fs::path& run) {
  if (!fs::exists(run / kConfigFile))
    throw UserError(run.string(), " is no run folder: it has no config.yaml");
  return run / kConfigFile;
}

Json rescore_run(const fs::path& run, const Config& config, const std::function<void(const Json&)>& write) {
  Config then = load_stored_config(run_config_file(run));
  require_same_runs(then, config);
  const size_t replies = then.rollout.replies;
  Rescorer rescorer(config, std::move(then));
  std::vector<Logged> groups;
  read_log(run / kSamplesFile, [&](JsonRow row) {
    const auto continues = [&](const char* key) {
      return groups.back().rows.front().at(key) == row.value.at(key);
    };
    if (groups.empty() || !continues("step") || !continues("group")) {
      if (groups.size() == kGroupsAtOnce) {
        rescorer.rescore(groups, write);
        groups.clear();
      }
      groups.emplace_back();
    }
    add_row(groups.back(), std::move(row));
  });
  if (groups.empty()) throw UserError(run.string(), " has logged no sample");
  if (groups.back().rows.size() < replies) groups.pop_back();  // It is still being written.
  rescorer.rescore(groups, write);
  return rescorer.summary();
}

}  // namespace stitch
