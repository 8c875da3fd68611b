#include "tasks/dataset.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <regex>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/random.h"
#include "common/resources.h"
#include "tasks/sample.h"

namespace stitch {
namespace {

using Sets = std::vector<std::vector<Task>>;

void hold_out_by_id(Sets& sets, const DataOptions& options) {
  const std::vector<std::string>& ids = options.held_out_ids;
  std::vector<std::string> unmatched;
  for (const std::string& id : ids) {
    size_t matches = 0;
    for (Task& task : sets | std::views::join) {
      if (!has_id(task, id)) continue;
      task.held_out = true;
      task.validation = false;
      ++matches;
    }
    if (matches == 0) unmatched.push_back(id);
  }
  if (unmatched.empty()) return;
  // Tasks that are numbered as KernelBench's, but have no level, may well be those that the ids mean.
  static const std::regex kNumbered(R"(\d+(_.*)?)");
  for (const Task& task : sets | std::views::join) {
    const std::string name = name_in_level(task);
    if (task.held_out || task.level != 0 || !std::regex_match(name, kNumbered)) continue;
    for (const std::string& id : unmatched) {
      if (!has_id({.id = "set/" + name}, "set/" + id.substr(id.rfind('/') + 1))) continue;
      options.section.reject(
          "held_out_ids",
          cat(id, " matches no task, but may mean ", task.id,
              ", whose level is unknown. Put it in a folder such as level1, or leave the id out"));
    }
  }
  log::warning("data.held_out_ids: ", unmatched.size(), " match no task, such as ", unmatched.front());
}

/// A task that is named several times is held out if it is so once, and for the test rather than validation.
void share_marks(Sets& sets, bool names_validation) {
  std::set<std::string> held;
  std::set<std::string> tested;
  for (const Task& task : sets | std::views::join) {
    if (task.held_out) held.insert(task.source);
    if (task.held_out && !task.validation) tested.insert(task.source);
  }
  // Where rows are split into train and validation only, the latter are the test.
  if (tested.empty() && !names_validation) tested = held;
  for (Task& task : sets | std::views::join)
    task.validation = held.contains(task.source) && !tested.contains(task.source);
}

Sets load_sets(const DataOptions& options) {
  Sets sets;
  if (options.tasks.empty()) sets.push_back(load_tasks(resource("data/tasks")));
  for (const std::string& path : options.tasks) sets.push_back(load_tasks(path, options.columns));
  for (const auto* paths : {&options.held_out, &options.validation}) {
    for (const std::string& path : *paths) {
      for (Task& task : sets.emplace_back(load_tasks(path, options.columns))) {
        task.validation = paths == &options.validation;
        task.held_out = true;
      }
    }
  }
  hold_out_by_id(sets, options);
  share_marks(sets, !options.validation.empty());
  return sets;
}

/// A task that an earlier set has, or that is another version of a held-out one, does not count again.
std::vector<Task> distinct(const Sets& sets, const HeldOutIndex& index) {
  std::set<std::string> held_sources;
  std::set<std::string> held_ids;
  for (const Task& task : sets | std::views::join) {
    if (!task.held_out) continue;
    held_sources.insert(task.source);
    held_ids.insert(task.id);
  }
  std::vector<Task> tasks;
  std::set<std::string> in_earlier_sets;
  std::set<std::pair<std::string, std::string>> listed;
  for (const std::vector<Task>& set : sets) {
    for (Task task : set) {
      task.held_out = held_sources.contains(task.source);
      const bool is_version = !task.held_out && held_ids.contains(task.id) && index.contains(task);
      if (!is_version && !in_earlier_sets.contains(task.source) &&
          listed.emplace(task.id, task.source).second)
        tasks.push_back(std::move(task));
    }
    for (const Task& task : set) in_earlier_sets.insert(task.source);
  }
  return tasks;
}

std::vector<Prompt> load_samples(const DataOptions& options) {
  std::vector<Prompt> samples;
  for (const std::string& path : options.feedback) {
    const std::vector<JsonRow> rows = read_rows(path, options.columns, RowKind::sample);
    if (rows.empty()) throw UserError(path, " holds no feedback sample");
    for (const JsonRow& row : rows) {
      if (samples.emplace_back(parse_sample(row)).skill == Skill::optimize || row.has("skill")) continue;
      throw UserError(
          row.where, R"(: a feedback sample needs "program" and "feedback"; data.columns.program and )",
          R"(data.columns.feedback name other columns, and "skill": "generate" does without them)");
    }
  }
  return samples;
}

/// Keeps a random `limit` of one skill's prompts, in their order.
void thin_out(std::vector<Prompt>& prompts, Skill skill, size_t limit, const Random& random) {
  const std::vector<size_t> ranks =
      random.fork(to_string(skill)).permutation(std::ranges::count(prompts, skill, &Prompt::skill));
  std::vector<Prompt> kept;
  size_t seen = 0;
  for (Prompt& prompt : prompts) {
    if (prompt.skill != skill || ranks[seen++] < limit) kept.push_back(std::move(prompt));
  }
  prompts = std::move(kept);
}

std::vector<Prompt> thinned(std::vector<Prompt> prompts, const DataOptions& options, uint64_t seed) {
  for (const Skill skill : {Skill::generate, Skill::optimize}) {
    if (options.samples_per_skill > 0)
      thin_out(prompts, skill, options.samples_per_skill, Random(seed).fork("samples_per_skill"));
  }
  return prompts;
}

std::string listing_of(const std::vector<Prompt>& prompts) {
  std::string all;
  for (const Prompt& prompt : prompts) {
    const Attempt earlier = prompt.earlier.value_or(Attempt{});
    all += digest(
        {to_string(prompt.skill), prompt.task.source, prompt.subtask, earlier.program, earlier.feedback});
  }
  return all + "/";
}

}  // namespace

Prompt parse_sample(const JsonRow& row) { return parse_prompt(row, parse_task(row)); }

std::vector<Task> load_all_tasks(const DataOptions& options) {
  const Sets sets = load_sets(options);
  return distinct(sets, HeldOutIndex(sets));
}

Dataset load_dataset(const DataOptions& options, uint64_t seed) {
  const Sets sets = load_sets(options);
  std::vector<Prompt> samples = load_samples(options);
  // A sample that is marked as held out holds its task out, too.
  Sets marked = sets;
  marked.emplace_back();
  for (const Prompt& sample : samples) {
    if (sample.task.held_out) marked.back().push_back(sample.task);
  }
  Dataset dataset{.index = HeldOutIndex(marked, options.held_out_ids)};

  std::array<std::vector<Prompt>, 2> named;  // For training, and not.
  for (const Task& task : sets | std::views::join)
    named.at(dataset.is_held_out(task) ? 1 : 0).push_back({.task = task});
  for (Prompt& sample : samples) {
    sample.task.held_out = dataset.is_held_out(sample.task);
    named.at(sample.task.held_out ? 1 : 0).push_back(sample);
  }
  dataset.listing = listing_of(thinned(named[0], options, seed)) + listing_of(named[1]);

  std::set<std::string> validation;
  for (Task& task : distinct(sets, dataset.index)) {
    task.held_out = task.held_out || std::ranges::count(marked.back(), task.source, &Task::source) > 0;
    if (task.validation) validation.insert(task.source);
    (task.validation             ? dataset.validation
     : task.held_out             ? dataset.held_out
     : dataset.is_held_out(task) ? dataset.copies
                                 : dataset.seen)
        .push_back({.task = task});
  }
  const size_t tasks = dataset.seen.size();
  log::info("tasks: ", tasks, " for training, ", dataset.held_out.size(), " held out, ",
            dataset.copies.size(), " dropped as copies of held-out tasks",
            validation.empty() ? "" : cat(", ", validation.size(), " for validation"));
  for (const Prompt& sample : samples)
    (validation.contains(sample.task.source) ? dataset.validation
     : sample.task.held_out                  ? dataset.held_out
                                             : dataset.seen)
        .push_back(sample);
  if (const size_t kept = dataset.seen.size() - tasks; !samples.empty())
    log::info("feedback samples: ", kept, " for training, ", samples.size() - kept,
              " dropped as being about held-out tasks");
  dataset.train = thinned(dataset.seen, options, seed);
  return dataset;
}

}  // namespace stitch
