#pragma once

#include <mutex>

#include "common/subprocess.h"
#include "config/reward_options.h"
#include "sandbox/verdict.h"
#include "tasks/prompt.h"

namespace stitch {

/// FILE.py of FILE.py:NAME.
fs::path term_file(const std::string& term);

/// The functions of reward.terms, in a Python process that is trusted and not contained. Any number of
/// threads may call it.
class UserTerms {
 public:
  /// Throws UserError if one cannot be loaded.
  explicit UserTerms(const RewardOptions& options);

  bool empty() const { return terms_.empty(); }
  /// Adds them to the verdict's terms and reward, if it has one. Throws UserError if a function fails or
  /// takes too long; a later call may still succeed.
  void add_to(Verdict& verdict, const std::string& reply, const Prompt& prompt);

 private:
  void start();
  /// One function's numbers by name. `arguments` is JSON text.
  Json ask(const std::string& term, const std::string& arguments, std::optional<double> seconds_left);
  Json values_for(const std::string& arguments);

  std::vector<std::string> terms_;
  std::map<std::string, double> weights_;
  double timeout_s_;
  std::optional<Subprocess> process_;  ///< Empty once it has died or been killed.
  std::mutex mutex_;
  bool is_first_ = true;
};

}  // namespace stitch
