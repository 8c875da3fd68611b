#include "reward/readable.h"

#include "common/text.h"

namespace stitch {
namespace {

/// Replaces the control characters of ASCII, but for tab and newline, and those of UTF-8.
std::string printable(const std::string& text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool is_c1 = byte == 0xC2 && (static_cast<unsigned char>(text[i + 1]) & 0xE0U) == 0x80U;
    const bool is_c0 = (byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7F;
    result += is_c0 || is_c1 ? '?' : text[i];
    if (is_c1) ++i;
  }
  return result;
}

}  // namespace

std::string readable(const Verdict& verdict) {
  std::string text = cat("status   ", to_string(verdict.status), "\n");
  if (verdict.speedup) {
    text += cat("speedup  ", fixed(*verdict.speedup, 2), "x");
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
  text += cat("seconds  ", fixed(verdict.seconds, 1), "\n");
  if (!verdict.feedback.empty()) text += cat("\n", trim(verdict.feedback), "\n");
  return printable(text);
}

}  // namespace stitch
