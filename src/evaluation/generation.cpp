#include "evaluation/generation.h"

#include <fstream>
#include <set>

#include "agents/loop.h"
#include "common/hash.h"
#include "common/outputs.h"
#include "common/parallel.h"
#include "evaluation/input_digests.h"
#include "evaluation/kernelbench_files.h"
#include "reward/scoring.h"
#include "tasks/extract.h"
#include "tasks/python_source.h"
#include "tasks/splits.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
constexpr const char* kRecordFile = "generation.json";
constexpr const char* kTrajectories = "trajectories";

/// Changes when a folder's weights are trained or exported again, and reads little of them.
std::string stamp_of(const std::string& folder) {
  std::set<std::string> pieces;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator(folder, no_folder)) {
    if (entry.path().extension() != ".safetensors") continue;
    std::string middle = read_part(entry, entry.file_size() / 2, size_t{1} << 20U);
    middle.resize(size_t{1} << 20U);
    pieces.insert(digest({middle}));
  }
  return digest({pieces.begin(), pieces.end()}).substr(0, 12);
}

Json record_of(const Config& config, const SandboxInfo& sandbox, bool through_loop) {
  Json record{{"version", kFormatVersion},
              {"loop", through_loop},
              {"target", sandbox.target},
              {"profile", sandbox.profile},
              {"precision", sandbox.precision}};
  for (const Key& key : config.section.keys()) {
    if (key.is(kShapesReplies)) record[key.name] = Json::parse(key.value);
  }
  record["weights"] = stamp_of(config.model.path) + stamp_of(config.model.adapter);
  record["model files"] = model_stamp(config.model);
  record["templates"] = templates_digest(config.data.prompts, sandbox).substr(0, 16);
  return record;
}

/// The files of a numbered problem do not say which version of it they answer. `digests` does.
void require_unchanged(const fs::path& folder, const Json& digests, const Task& task) {
  const std::string now = code_digest(task.source);
  if (digests.value(kernel_file(task, 0), now) != now)
    throw UserError("the task ", task.id, " has changed since its programs in ", folder.string(),
                    " were asked for");
}

/// One folder must not mix the programs of two policies, those of unfinished loops included.
void claim(const fs::path& out, Json record, const std::vector<Task>& tasks) {
  require_replaceable("--out", out / kRecordFile, marked_kind("a record of stitch generate", {"\"loop\": "}));
  Json digests = Json::object();
  if (holds_kernels(out) || fs::exists(out / kTrajectories)) {
    if (!fs::exists(out / kRecordFile))
      throw UserError("--out: ", out.string(), " holds programs that this command did not write");
    const Json earlier = read_json(out / kRecordFile);
    for (const auto& [key, value] : record.items()) {
      if (const Json then = earlier.value(key, value); then != value) {
        throw UserError("--out: the programs in ", out.string(), " have the ", key, " ", dump(then), ", not ",
                        dump(value));
      }
    }
    digests = earlier.value("tasks", digests);
  }
  for (const Task& task : tasks) {
    require_unchanged(out, digests, task);
    digests[kernel_file(task, 0)] = code_digest(task.source);
  }
  record["tasks"] = std::move(digests);
  write_file_atomically(out / kRecordFile, dump(record, 2) + "\n");
}

fs::path reply_file(fs::path kernel) { return kernel.replace_extension(".reply.txt"); }

/// An empty program without a reply stands for a prompt that was too long, and is tried again.
bool is_written(const fs::path& kernel) {
  return fs::exists(kernel) && (!fs::is_empty(kernel) || fs::exists(reply_file(kernel)));
}

/// Returns how many are left undone.
size_t write_single_turns(const Config& config, const LocalPolicy& policy, const SandboxInfo& sandbox,
                          const std::vector<Task>& tasks, const fs::path& out) {
  std::vector<Prompt> prompts;
  prompts.reserve(tasks.size());
  std::vector<Order> orders;
  const auto replies = static_cast<int64_t>(evaluation_replies(config));
  for (const Task& task : tasks) {
    const Prompt& prompt = prompts.emplace_back(Prompt{.task = task});
    for (int64_t sample = 0; sample < replies; ++sample) {
      if (!is_written(out / kernel_file(task, sample))) orders.push_back({&prompt, sample});
    }
  }
  log::info("writing ", orders.size(), " replies");
  const auto name = [&](size_t index) {
    return kernel_file(orders[index].prompt->task, orders[index].number);
  };
  std::atomic<size_t> unanswered = 0;
  const auto give_up = [&](size_t index, const std::string& reason) {
    log::warning(name(index), " counts as a failure: ", reason);
    write_file_atomically(out / name(index), "");
    ++unanswered;
  };
  const TakeReply take = [&](size_t index, const std::optional<Completion>& completion) {
    if (!completion) return give_up(index, "its prompt exceeds rollout.max_prompt_tokens");
    fs::remove(out / name(index));
    write_file_atomically(reply_file(out / name(index)), completion->reply.text());
    write_file_atomically(out / name(index), extract_program(completion->reply).value_or(""));
  };
  size_t undone = 0;
  if (const WriteProgram served = served_coder(config, sandbox)) {
    undone = failures_among(orders.size(), config.agents.concurrency, name, [&](size_t index) {
      try {
        take(index, served(*orders[index].prompt, orders[index].number));
      } catch (const ChatRefused& refusal) {
        give_up(index, refusal.what());
      }
    });
  } else if (!orders.empty()) {
    policy.write_all(config, sandbox, orders, take);
  }
  if (unanswered == tasks.size() * replies) throw UserError("no prompt was answered");
  return undone;
}

size_t write_through_loop(const Config& config, const LocalPolicy& policy, Scorer& scorer,
                          const std::vector<Task>& tasks, const fs::path& out) {
  const Roles roles(config, scorer.sandbox(), [&] { return policy.load_coder(config, scorer.sandbox()); });
  const auto name = [&](size_t index) { return tasks[index].id; };
  return failures_among(tasks.size(), config.agents.concurrency, name, [&](size_t index) {
    const fs::path file = out / kTrajectories / file_name(tasks[index]) / kTrajectoryFile;
    try {
      Trajectory trajectory = open_trajectory(file, tasks[index], scorer, config.run.seed);
      try {
        run_loop(trajectory, file, roles, scorer, config);
      } catch (const ChatRefused& refusal) {
        log::warning(name(index), " stops after ", trajectory.turns().size(), " rounds: ", refusal.what());
      }
      // Without a program that passes, the last one shows how far the loop got.
      std::string program;
      for (const Turn* turn : trajectory.turns()) program = turn->program.value_or(program);
      if (const auto passed = trajectory.passed(); !passed.empty())
        program = passed.front()->program.value_or("");
      write_file_atomically(out / kernel_file(tasks[index], 0), program);
    } catch (const UnsoundTask& unsound) {
      log::warning(name(index), " counts as a failure: ", unsound.what());
    }
  });
}

}  // namespace

std::vector<Task> whole_tasks(const std::vector<Prompt>& prompts) {
  std::vector<Task> tasks;
  std::set<std::string> seen;
  for (const Prompt& prompt : prompts) {
    if (asks_for_whole(prompt) && seen.insert(prompt.task.source).second) tasks.push_back(prompt.task);
  }
  return tasks;
}

void require_written_for(const fs::path& folder, const std::vector<TaskTrials>& tasks) {
  const Json record = fs::exists(folder / kRecordFile) ? parse_json(read_file(folder / kRecordFile)) : Json();
  if (!record.contains("loop") || !record.contains("tasks")) return;
  for (const TaskTrials& task : tasks) require_unchanged(folder, record["tasks"], task.task);
}

Json generate_programs(const Config& config, const LocalPolicy& policy, const fs::path& out,
                       bool through_loop) {
  require_coder(config);
  if (!config.agents.coder.model.empty() && !config.model.path.empty()) {
    config.agents.coder.section.reject("model", "model.path also names a Coder; set one of the two to null");
  }
  const std::vector<Task> tasks = whole_tasks(prompts_for_model(config));
  if (tasks.empty()) config.eval.section.reject("split", "this split of the data holds no task");
  require_distinct_problems(tasks);
  const Fd lock = lock_folder("--out", out);
  // Even single turns need a worker, since their prompts name its hardware and its rules.
  Scoring scoring(through_loop ? config : without_judge(config), /*build_only=*/false);
  const Json record = record_of(config, scoring.scorer.sandbox(), through_loop);
  claim(out, record, tasks);
  const size_t undone = through_loop
                            ? write_through_loop(config, policy, scoring.scorer, tasks, out)
                            : write_single_turns(config, policy, scoring.scorer.sandbox(), tasks, out);
  if (undone > 0) throw Error(cat(undone, " programs are missing. The same command resumes."));
  if (!holds_kernels(out)) throw UserError("every task was left out");
  return record;
}

}  // namespace stitch
