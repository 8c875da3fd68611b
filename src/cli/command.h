#pragma once

// cli: one thin file for each Command. Those that need a model reach it through trainer_library().

#include <functional>
#include <string>
#include <vector>

#include "config/config.h"

namespace stitch {

/// A command-line option of one command, beside those that all commands take.
struct Flag {
  std::string name;  ///< Such as "--task".
  std::string help;
  bool takes_value = true;
};

/// The flags that were given, by name. One that takes no value maps to "".
struct Arguments : std::map<std::string, std::string> {
  std::vector<std::string> operands;
  /// The configuration as it was given.
  std::vector<std::string> files;
  std::vector<std::string> overrides;
};

/// Throws UserError if it was not given.
std::string required(const Arguments& given, const std::string& flag);

/// A flag's whole number, if it was given. Throws UserError at anything else.
int64_t count_in(const Arguments& given, const std::string& flag, int64_t least, int64_t otherwise);

/// Whether a person reads standard output, and not a program.
bool prints_to_terminal();

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Flag> flags;
  std::function<void(const Config&, const Arguments&)> run;
  /// Such as "FILE", "[RUN]" if it may be left out, or "RUN..." for one or more; empty if it takes none.
  std::string operands;
  /// Settings from a stored run, which go below the user's.
  std::function<Settings(const Arguments&)> base;
  /// Replaces the printing of the one resolved configuration.
  std::function<void(const Arguments&)> dry_run;
};

Command score_command();
Command serve_command();
Command train_command();
Command sft_command();
Command eval_command();
Command generate_command();
Command export_command();
Command prompt_command();
Command solve_command();
Command collect_command();
Command rescore_command();
Command sweep_command();
Command report_command();
Command doctor_command();
Command bench_reward_command();
Command bench_judge_command();
Command bench_decode_command();
Command bench_update_command();
Command tasks_list_command();
Command tasks_audit_command();
Command tasks_synth_command();

}  // namespace stitch
