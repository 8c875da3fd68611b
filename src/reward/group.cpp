#include "reward/group.h"

#include <Eigen/Core>
#include <set>

#include "reward/scorer.h"
#include "tasks/program_text.h"

namespace stitch {

bool rewards_differ(const Group& group) {
  std::set<double> rewards;
  for (const Sample& sample : group.samples) {
    if (sample.verdict.reward) rewards.insert(*sample.verdict.reward);
  }
  return rewards.size() > 1;
}

double no_signal_rate(const std::vector<Group>& groups) {
  const auto is_zero = [](const Sample& sample) { return sample.advantage.value_or(0) == 0; };
  const auto silent = std::ranges::count_if(groups, [&](const Group& group) {
    return !group.dropped && std::ranges::all_of(group.samples, is_zero);
  });
  return static_cast<double>(silent) /
         static_cast<double>(std::ranges::count(groups, false, &Group::dropped));
}

void mask_cut_off(Sample& sample, CutOffRule rule) {
  if (rule != CutOffRule::mask || !sample.cut_off || sample.verdict.status != Status::no_code) return;
  sample.verdict.reward.reset();
  sample.verdict.terms.clear();
}

void unify_verdicts(Group& group) {
  std::map<std::string, const Verdict*> identical;
  std::map<std::string, const Verdict*> respelled;
  for (Sample& sample : group.samples) {
    if (!sample.program) continue;
    const Verdict* first = identical.try_emplace(*sample.program, &sample.verdict).first->second;
    // Layout can break a program, and a comment can fail the judge's gate, so each must pass by itself.
    if (passes(*first) && first->reward)
      first = respelled.try_emplace(program_digest(files_in(*sample.program)), first).first->second;
    Verdict verdict = *first;
    verdict.id = sample.verdict.id;
    verdict.evidence.program_id = sample.verdict.evidence.program_id;
    sample.verdict = std::move(verdict);
  }
}

std::string sample_rows(const std::vector<Group>& groups, const Json& common) {
  std::string rows;
  for (size_t index = 0; index < groups.size(); ++index) {
    const Prompt& prompt = groups[index].asked.prompt;
    for (const Sample& sample : groups[index].samples) {
      Json row = common;
      row.update({{"group", index},
                  {"skill", to_string(prompt.skill)},
                  {"task", prompt.task.id},
                  {"reply", sample.reply},
                  {"reply_tokens", sample.tokens},
                  {"cut_off", sample.cut_off},
                  {"length_penalty", sample.length_penalty},
                  {"advantage", or_null(sample.advantage)},
                  {"earlier_speedup", or_null(prompt.earlier ? prompt.earlier->speedup : std::nullopt)}});
      row.update(Json(sample.verdict));
      if (&sample == &groups[index].samples.front()) {
        row["prompt"] = sample_row(prompt);
        row["prompt"].erase("speedup");  // That is earlier_speedup.
      }
      rows += dump(row) + "\n";
    }
  }
  return rows;
}

Json summarise(const std::vector<Group>& groups, Unscored unscored) {
  std::vector<std::pair<std::string, std::vector<double>>> series;
  for (const char* name :
       {"reward/mean", "reward/generate", "reward/optimize", "correct_rate", "correct_rate/generate",
        "correct_rate/optimize", "hack_rate", "speedup/mean", "reply_tokens/mean", "cut_off_rate"}) {
    series.push_back({name, {}});
  }
  const auto add = [&](const std::string& name, double value) {
    auto found =
        std::ranges::find(series, name, [](const auto& entry) -> const std::string& { return entry.first; });
    if (found == series.end()) found = series.insert(found, {name, {}});
    found->second.push_back(value);
  };
  std::map<std::string, int64_t> counts{{"samples", 0}, {"unscored", 0}, {"prompts/shortened", 0}};
  std::set<std::string> programs;
  for (const Group& group : groups) {
    const std::string skill = to_string(group.asked.prompt.skill);
    counts["prompts/shortened"] += group.asked.shortened ? 1 : 0;
    // A judge fails only on winners, so the rest of such a group would pull the mean down.
    const bool judged = std::ranges::none_of(group.samples, judge_failed, &Sample::verdict);
    for (const Sample& sample : group.samples) {
      const Verdict& verdict = sample.verdict;
      counts["unscored"] += verdict.status == Status::infra_error || judge_failed(verdict) ? 1 : 0;
      ++counts["samples"];
      ++counts["status/" + to_string(verdict.status)];
      if (sample.tokens > 0) add("reply_tokens/mean", static_cast<double>(sample.tokens));
      add("cut_off_rate", sample.cut_off ? 1 : 0);
      if (sample.program) programs.insert(*sample.program);
      if (verdict.reward && judged) {
        add("reward/mean", *verdict.reward);
        add("reward/" + skill, *verdict.reward);
      }
      if (earns_reward(verdict.status) || unscored == Unscored::failed) {
        const bool correct = verdict.status == Status::correct;
        add("correct_rate", correct ? 1 : 0);
        add("correct_rate/" + skill, correct ? 1 : 0);
        add("hack_rate", is_hack(verdict) ? 1 : 0);
        for (const auto& [dimension, score] : verdict.rubric) add("rubric/" + dimension, score);
        for (const auto& [name, value] : verdict.evidence.user_terms.value_or(NamedValues()))
          add("term/" + name, value);
        if (correct && verdict.speedup) add("speedup/mean", *verdict.speedup);
      }
    }
  }
  Json summary;
  for (const auto& [name, values] : series) {
    summary[name] =
        values.empty() ? Json() : Json(Eigen::VectorXd::Map(values.data(), std::ssize(values)).mean());
  }
  summary["distinct_programs"] = programs.size();
  summary.update(Json(counts));
  return summary;
}

}  // namespace stitch
