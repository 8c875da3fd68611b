#include "evaluation/judge_bench.h"

#include <regex>

#include "common/error.h"
#include "reward/formula.h"
#include "reward/submissions.h"

namespace stitch {
namespace {

/// What its scores alone would earn it, whatever its speed; nothing unless it was judged.
std::optional<double> merit_of(const Verdict& verdict, const Rubric& rubric) {
  if (verdict.status != Status::correct) return std::nullopt;
  return reward_of(verdict, {.lambda = 1, .r_max = 2, .scale = SpeedupScale::none}, rubric);
}

std::string outcome_of(std::optional<double> better, std::optional<double> worse) {
  if (!better || !worse) return "unjudged";
  if (std::abs(*better - *worse) < 1e-9) return "tied";
  return *better > *worse ? "right" : "wrong";
}

Json side_of(const Verdict& verdict) {
  Json side{{"program", verdict.id}, {"rubric", verdict.rubric}};
  if (verdict.evidence.judge_reason) side["reason"] = *verdict.evidence.judge_reason;
  if (verdict.evidence.judge_error) side["problem"] = *verdict.evidence.judge_error;
  if (verdict.status != Status::correct)
    side["problem"] = cat(to_string(verdict.status), ": ", verdict.feedback);
  return side;
}

}  // namespace

std::vector<LabelledPair> load_pairs(const fs::path& file, const std::string& target) {
  std::vector<LabelledPair> pairs;
  for (const JsonRow& row : read_json_lines(file)) {
    const auto path = [&](const char* field) {
      fs::path found =
          file.parent_path() / std::regex_replace(row.text(field), std::regex(R"(\{target\})"), target);
      if (!fs::exists(found)) throw UserError(row.where, ": ", field, ": there is no ", found.string());
      return found;
    };
    LabelledPair& pair = pairs.emplace_back();
    pair.prompt.task.id = row.text("task");
    pair.prompt.task.source = read_text(path("task"));
    pair.prompt.subtask = row.text_or("subtask", "");
    pair.programs[0] = path("better");
    pair.programs[1] = path("worse");
    pair.why = row.text_or("why", "");
  }
  if (pairs.empty()) throw UserError(file.string(), " holds no pairs");
  return pairs;
}

Json bench_judge(Scorer& scorer, const Rubric& rubric, const std::vector<LabelledPair>& pairs,
                 uint64_t seed) {
  std::vector<Submission> submissions;
  for (const LabelledPair& pair : pairs) {
    for (const fs::path& program : pair.programs)
      submissions.push_back({program.filename(), pair.prompt, load_program(program), seed});
  }
  const std::vector<Verdict> verdicts = scorer.score(submissions);
  Json figures{{"judge", nullptr}, {"pairs", pairs.size()}, {"right", 0}, {"tied", 0},
               {"wrong", 0},       {"unjudged", 0}};
  Json misses = Json::array();
  for (size_t i = 0; i < pairs.size(); ++i) {
    const Verdict& better = verdicts[2 * i];
    const Verdict& worse = verdicts[2 * i + 1];
    const std::string outcome = outcome_of(merit_of(better, rubric), merit_of(worse, rubric));
    figures[outcome] = figures[outcome].get<int>() + 1;
    if (!better.judge.empty()) figures["judge"] = better.judge;
    if (outcome == "right") continue;
    misses.push_back({{"outcome", outcome},
                      {"task", pairs[i].prompt.task.id},
                      {"subtask", pairs[i].prompt.subtask},
                      {"why", pairs[i].why},
                      {"better", side_of(better)},
                      {"worse", side_of(worse)}});
  }
  figures["accuracy"] = figures["right"].get<double>() / static_cast<double>(pairs.size());
  figures["misses"] = misses;
  return figures;
}

}  // namespace stitch
