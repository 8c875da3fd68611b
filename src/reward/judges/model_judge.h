#pragma once

#include "common/chat/chat_model.h"
#include "reward/judges/judge.h"
#include "sandbox/build/build_cache.h"
#include "sandbox/sync.h"

namespace stitch {

/// Asks a language model, which sees program and evidence as quoted data.
class ModelJudge : public Judge {
 public:
  /// Throws UserError if the template judge.md is faulty.
  ModelJudge(std::unique_ptr<ChatModel> model, Rubric rubric, const Config& config);

  std::string name() const override { return judge_name(options_); }
  Judgement assess(const Prompt& prompt, const Program& program, const Verdict& run,
                   const std::stop_token& stop) const override;

 private:
  Judgement ask(const std::string& question, const std::stop_token& stop) const;

  std::unique_ptr<ChatModel> model_;
  Rubric rubric_;
  JudgeOptions options_;
  Json schema_;
  std::string instructions_;
  std::unique_ptr<BuildCache> answers_;  ///< Null if they are not kept.
  mutable KeyLocks asking_;
};

/// Throws Error, saying what is amiss, unless `reply` gives each dimension, and no other, a valid score.
Judgement parse_judgement(const std::string& reply, const Rubric& rubric);

}  // namespace stitch
