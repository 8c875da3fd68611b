#include "agents/collect.h"

#include <set>

#include "agents/loop_state.h"
#include "common/hash.h"
#include "common/random.h"
#include "tasks/dataset.h"
#include "tasks/program_text.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

using ByKind = std::map<std::string, std::vector<Json>>;

/// Feedback is left out, since its timings and the Verifier's words differ each time.
std::string key_of(const Prompt& prompt) {
  return digest({to_string(prompt.skill), code_digest(prompt.task.source),
                 prompt.skill == Skill::generate ? prompt.subtask : "",
                 prompt.earlier ? program_digest(files_in(prompt.earlier->program)) : ""});
}

std::vector<Json> balanced(const ByKind& kinds, int64_t most, const Random& random) {
  size_t total = 0;
  for (const auto& [kind, rows] : kinds) total += rows.size();
  std::multimap<size_t, const Json*> by_turn;
  for (const auto& [kind, rows] : kinds) {
    const std::vector<size_t> order = random.fork(kind).permutation(rows.size());
    const size_t count =
        kinds.size() == 1 ? rows.size() : std::min(rows.size(), std::max(total - rows.size(), total / 4));
    for (size_t turn = 0; turn < count; ++turn) by_turn.emplace(turn, &rows[order[turn]]);
  }
  std::vector<Json> chosen;
  for (const auto& [turn, row] : by_turn) {
    if (most == 0 || std::ssize(chosen) < most) chosen.push_back(*row);
  }
  return chosen;
}

}  // namespace

Collected collect_samples(const std::vector<Trajectory>& trajectories, const DataOptions& options,
                          uint64_t seed) {
  DataOptions tasks_only = options;
  tasks_only.feedback.clear();  // It may name the files that are about to be written.
  const Dataset dataset = load_dataset(tasks_only, seed);
  Collected collected;
  std::set<std::string> seen;
  const auto is_new = [&](const std::string& key) {
    const bool inserted = seen.insert(key).second;
    collected.repeated += inserted ? 0 : 1;
    return inserted;
  };

  ByKind generate;
  ByKind optimize;
  for (const Trajectory& trajectory : trajectories) {
    if (trajectory.task.held_out || dataset.is_held_out(trajectory.task)) {
      ++collected.held_out;
      continue;
    }
    for (const Turn* turn : trajectory.turns()) {
      if (turn->prompt.skill == Skill::generate && is_new(key_of(turn->prompt)))
        generate[""].push_back(sample_row(turn->prompt));
      const Prompt next{Skill::optimize, trajectory.task, turn->passed() ? "" : turn->prompt.subtask,
                        turn->attempt()};
      if (!next.earlier || trim(next.earlier->feedback).empty() || !is_new(key_of(next))) continue;
      const bool is_gated = turn->verdict.status == Status::correct && !turn->passed();
      const std::string kind = to_string(is_gated ? Status::violation : turn->verdict.status);
      optimize[kind].emplace_back(sample_row(next))["kind"] = kind;
    }
    const LoopState state(trajectory);
    for (const Turn* turn : state.gains()) {
      if (turn->completion.cut_off ||
          !is_new(key_of(turn->prompt) + program_digest(files_in(turn->program.value()))))
        continue;
      const Reply& reply = turn->completion.reply;
      collected.sft.emplace_back(sample_row(turn->prompt))
          .update({{"reasoning", reply.reasoning}, {"reply", reply.answer}});
    }
  }
  collected.generate = balanced(generate, options.samples_per_skill, Random(seed));
  collected.optimize = balanced(optimize, options.samples_per_skill, Random(seed));
  return collected;
}

}  // namespace stitch
