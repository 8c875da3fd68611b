#include <CLI/CLI.hpp>

#include <iostream>

#include "cli/command.h"
#include "common/error.h"
#include "common/log.h"
#include "common/paths.h"

namespace stitch {
namespace {

/// What the user gave to whichever command was chosen.
struct Invocation {
  const Command* command = nullptr;
  std::vector<std::string> words;  ///< Operands and overrides.
  bool dry_run = false;
  Arguments arguments;
};

void add_command(CLI::App& parent, const Command& command, Invocation& given) {
  CLI::App* parser = parent.add_subcommand(command.name, command.summary);
  parser->callback([&given, &command] { given.command = &command; });
  parser->footer("Example:\n  " + command.example);
  parser
      ->add_option("-c,--config", given.arguments.files, "A YAML configuration file; repeatable, later wins")
      ->type_name("FILE")
      ->allow_extra_args(false);
  parser->add_option(command.operands.empty() ? "overrides" : "arguments", given.words,
                     cat(command.operands, command.operands.empty() ? "" : ", and then any ",
                         "key=value, applied after the files"));
  parser->add_flag("--dry-run", given.dry_run, "Print the resolved configuration and stop");
  for (const Flag& flag : command.flags) {
    const auto store = [&given, name = flag.name](const std::string& value) {
      given.arguments[name] = value;
    };
    if (flag.takes_value) {
      parser->add_option_function<std::string>(flag.name, store, flag.help);
    } else {
      parser->add_flag_callback(
          flag.name, [store] { store(""); }, flag.help);
    }
  }
}

void sort_words(const Command& command, const std::vector<std::string>& words, Arguments& arguments) {
  for (const std::string& word : words) {
    std::error_code no_path;
    const bool is_operand =
        !command.operands.empty() && (word.find('=') == std::string::npos || fs::exists(word, no_path));
    (is_operand ? arguments.operands : arguments.overrides).push_back(word);
  }
  const size_t count = arguments.operands.size();
  const bool is_missing = count == 0 && !command.operands.starts_with('[');
  if (!command.operands.empty() && (is_missing || (count > 1 && !command.operands.ends_with("...")))) {
    throw UserError(command.name, " takes ", command.operands, ", as in: ", command.example);
  }
}

/// A shell leaves the ~ in --out=~/x, and a script that starts us may have no shell. What names a file stays.
void expand_paths(Arguments& arguments) {
  const auto expand = [](std::string& word) {
    if (std::error_code absent; !fs::exists(word, absent)) word = expand_path(word);
  };
  std::ranges::for_each(arguments.files, expand);
  std::ranges::for_each(arguments.operands, expand);
  for (auto& [flag, value] : arguments) expand(value);
}

void invoke(const Command& command, Arguments arguments, bool dry_run) {
  expand_paths(arguments);
  const Config config = resolve(
      layered(arguments.files, arguments.overrides, command.base ? command.base(arguments) : Settings()));
  if (command.name != "rescore") reject_ignored_keys(config);  // That runs nothing.
  raise_open_file_limit();
  if (!dry_run) {
    command.run(config, arguments);
  } else if (command.dry_run) {
    command.dry_run(arguments);
  } else {
    std::cout << to_yaml(config);
  }
}

/// A command that only holds others.
void add_family(CLI::App& app, const std::string& name, const std::string& summary,
                const std::vector<Command>& commands, Invocation& given) {
  CLI::App& family = *app.add_subcommand(name, summary)->require_subcommand(1);
  family.footer("Example:\n  " + commands.front().example);
  for (const Command& command : commands) add_command(family, command, given);
}

int run(int argc, char** argv) {
  const std::vector<Command> commands{
      train_command(),    sft_command(),    score_command(),  serve_command(),   eval_command(),
      generate_command(), export_command(), solve_command(),  collect_command(), prompt_command(),
      rescore_command(),  sweep_command(),  report_command(), doctor_command()};
  CLI::App app("Trains a language model to write fast and correct CUDA.", "stitch");
  app.set_version_flag("--version", "stitch " STITCH_VERSION);
  app.require_subcommand(0, 1);
  bool list_keys = false;
  app.add_flag("--keys", list_keys, "Print every configuration key, with its default and meaning");
  Invocation given;
  for (const Command& command : commands) add_command(app, command, given);
  const std::vector<Command> benchmarks{bench_reward_command(), bench_judge_command(), bench_decode_command(),
                                        bench_update_command()};
  add_family(app, "bench", "Measure speed against baselines, or a judge against labels", benchmarks, given);
  const std::vector<Command> for_tasks{tasks_list_command(), tasks_audit_command(), tasks_synth_command()};
  add_family(app, "tasks", "Work with task sets", for_tasks, given);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : UserError::kExitStatus;
  }
  if (given.command != nullptr) {
    sort_words(*given.command, given.words, given.arguments);
    invoke(*given.command, given.arguments, given.dry_run);
    return 0;
  }
  if (list_keys) {
    std::cout << "# Configuration keys\n\nThis page is the output of `stitch --keys`.\n"
              << reference_tables();
    return 0;
  }
  std::cerr << app.help();
  return UserError::kExitStatus;
}

}  // namespace
}  // namespace stitch

int main(int argc, char** argv) {
  try {
    const int status = stitch::run(argc, argv);
    if (!std::cout.flush()) throw stitch::Error("cannot write to standard output");
    return status;
  } catch (const stitch::UserError& error) {
    stitch::log::error(error.what());
    return stitch::UserError::kExitStatus;
  } catch (const std::exception& error) {
    stitch::log::error(error.what());
    return 1;
  }
}
