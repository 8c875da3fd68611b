#include "reward/readable.h"

#include "common/text.h"

namespace stitch {
std::string readable(const Verdict& verdict) {
  std::string text = cat("status   ", to_string(verdict.status), "\n");
  if (verdict.speedup) {
    text += cat("speedup  ", fixed(*verdict.speedup, 2), "x");
    if (const auto interval = verdict.evidence.speedup_interval; interval && verdict.evidence.timed_calls > 1)
      text += cat(", 95% interval ", fixed(interval->front(), 2), " to ", fixed(interval->back(), 2));
    const auto reference_ms = verdict.evidence.reference_ms;
    const auto candidate_ms = verdict.evidence.candidate_ms;
    if (reference_ms && candidate_ms) {
      text += cat(" (", fixed(*candidate_ms, 3), " ms against ", fixed(*reference_ms, 3), " ms)");
    }
    text += "\n";
  }
  text += cat("reward   ", verdict.reward ? fixed(*verdict.reward, 3) : "none", "\n");
  std::vector<std::string> terms;
  terms.reserve(verdict.terms.size());
  for (const auto& [name, value] : verdict.terms)
    terms.push_back(cat(name, value < 0 ? " " : " +", fixed(value, 3)));
  if (!terms.empty()) text += cat("terms    ", join(terms, ", "), "\n");
  std::vector<std::string> scores;
  scores.reserve(verdict.rubric.size());
  for (const auto& [dimension, score] : verdict.rubric) scores.push_back(cat(dimension, " ", score));
  if (!scores.empty()) text += cat("rubric   ", join(scores, ", "), " (", verdict.judge, ")\n");
  if (verdict.evidence.judge_reason) text += cat("judge    ", trim(*verdict.evidence.judge_reason), "\n");
  text += cat("seconds  ", fixed(verdict.seconds, 1), "\n");
  if (!verdict.feedback.empty()) text += cat("\n", trim(verdict.feedback), "\n");
  return printable(text);
}

}  // namespace stitch
