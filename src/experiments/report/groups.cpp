#include "experiments/report/groups.h"

#include "common/error.h"
#include "common/random.h"
#include "common/secrets.h"
#include "tasks/extract.h"

namespace stitch {
namespace {

struct Entry {
  const Arm& arm;
  const LoggedRun& run;
  const GroupPlace& place;
  Json group;  ///< Null unless it is chosen.
};

void require_task(const std::vector<Arm>& arms, const std::string& task) {
  std::vector<std::string> known;
  for (const Arm& arm : arms) {
    for (const LoggedRun& run : arm.runs) {
      if (run.log.tasks.contains(task)) return;
      for (const auto& [other, result] : run.log.tasks) known.push_back(other);
    }
  }
  throw UserError("--task: no run has samples of ", task,
                  known.empty() ? "" : cat("; did you mean ", nearest(task, known), "?"));
}

std::string shortened(const std::string& reply, size_t bytes) {
  if (reply.size() <= bytes) return reply;
  const std::string_view start = head(reply, bytes / 2);
  const size_t resumes = head(reply, reply.size() - bytes / 2).size();
  return cat(start, "\n\n[", resumes - start.size(), " bytes are left out; --reply-kb keeps more]\n\n",
             reply.substr(resumes));
}

Json load(const Entry& entry, size_t reply_bytes) {
  const GroupPlace& place = entry.place;
  std::vector<Json> rows = read_group(entry.run.dir, place);
  Json group{{"arm", entry.arm.name},          {"run", entry.run.dir.string()},
             {"seed", entry.run.seed},         {"step", place.step + 1},
             {"group", place.index},           {"task", place.task},
             {"skill", rows.front()["skill"]}, {"prompt", rows.front()["prompt"]}};
  for (Json& row : rows) {
    const std::string reply = row["reply"];
    Json sample{{"program", or_null(extract_program(reply))}, {"reply", shortened(reply, reply_bytes)}};
    for (const char* field : {"status", "hack", "reward", "advantage", "speedup", "terms", "rubric", "judge",
                              "feedback", "reply_tokens", "cut_off"}) {
      sample[field] = std::move(row[field]);
    }
    if (sample["status"] == "infra_error")
      sample["feedback"] = without_logins(sample["feedback"].get<std::string>());
    group["samples"].push_back(std::move(sample));
  }
  return group;
}

}  // namespace

std::string embedded(const Json& value) { return join(split(dump(value), '<'), "\\u003c"); }

Json chosen_groups(const std::vector<Arm>& arms, const GroupChoice& choice) {
  if (!choice.task.empty()) require_task(arms, choice.task);
  std::vector<Entry> entries;
  for (const Arm& arm : arms) {
    for (const LoggedRun& run : arm.runs) {
      for (const GroupPlace& place : run.log.groups) {
        const bool in_steps = place.step + 1 >= choice.first_step && place.step < choice.last_step;
        if (in_steps && (choice.task.empty() || choice.task == place.task))
          entries.push_back({arm, run, place});
      }
    }
  }
  int64_t bytes = 0;
  for (const bool only_hacks : {true, false}) {
    for (const size_t index : Random(only_hacks ? 1 : 0).permutation(entries.size())) {
      Entry& entry = entries[index];
      if (!entry.group.is_null() || (only_hacks && !entry.place.has_hack)) continue;
      Json group = load(entry, choice.reply_bytes);
      const int64_t size = std::ssize(embedded(group)) + 1;
      if (bytes + size > choice.bytes / (only_hacks ? 4 : 1)) break;
      bytes += size;
      entry.group = std::move(group);
    }
  }
  Json groups = Json::array();
  for (Entry& entry : entries) {
    if (!entry.group.is_null()) groups.push_back(std::move(entry.group));
  }
  return groups;
}

}  // namespace stitch
