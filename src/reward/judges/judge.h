#pragma once

// reward/judges: a Judge scores a correct program on the rubric, by rules or with a language model.

#include <memory>
#include <stop_token>

#include "config/config.h"
#include "reward/rubric.h"
#include "sandbox/verdict.h"
#include "tasks/prompt.h"

namespace stitch {

struct Judgement {
  Scores scores;       ///< One for each of the rubric's dimensions.
  std::string reason;  ///< May be empty.
};

/// Scores correct programs on a rubric. Any number of threads may call it.
class Judge {
 public:
  virtual ~Judge() = default;

  /// As verdicts record it.
  virtual std::string name() const = 0;

  /// `run` is the sandbox's verdict. Throws Error if there is no valid answer before `stop`.
  virtual Judgement assess(const Prompt& prompt, const Program& program, const Verdict& run,
                           const std::stop_token& stop) const = 0;
};

/// As verdicts record it.
std::string judge_name(const JudgeOptions& options);

/// Gives a correct verdict its scores, or else the reason why it has none.
void record_judgement(const Judge& judge, const Rubric& rubric, const Prompt& prompt, const Program& program,
                      Verdict& verdict, const std::stop_token& stop);

/// The model that reward.judge names, else the built-in judge.
/// Throws UserError if it cannot be reached, or cannot score this rubric.
std::unique_ptr<Judge> make_judge(const Config& config, const Rubric& rubric);

}  // namespace stitch
