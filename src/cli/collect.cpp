#include "agents/collect.h"

#include <iostream>
#include <set>

#include "cli/command.h"
#include "cli/output.h"

namespace stitch {
namespace {

void collect(const Config& config, const Arguments& given) {
  const fs::path out = required(given, "--out");
  std::vector<Trajectory> trajectories;
  for (const fs::path& file : find_trajectories("--input", required(given, "--input")))
    trajectories.push_back(read_trajectory(file));
  const Collected collected = collect_samples(trajectories, config.data, config.run.seed);

  const Fd lock = lock_folder("--out", out);

  const std::map<std::string, std::set<std::string>> last_fields{
      {"generate", {"subtask", "speedup"}}, {"optimize", {"kind"}}, {"sft", {"reply"}}};
  for (const auto& [name, last] : last_fields) {
    const auto is_own = [&last = last](const Json& row) {
      return row.contains("split") && row.begin().key() == "version" &&
             last.contains(std::prev(row.end()).key());
    };
    check_output("--out", out / (name + ".jsonl"), rows_kind("samples of stitch collect", is_own));
  }
  Json summary{{"version", 1},
               {"trajectories", trajectories.size()},
               {"held_out", collected.held_out},
               {"repeated", collected.repeated}};
  const auto write = [&](const std::string& name, const std::vector<Json>& rows) {
    std::string lines;
    for (const Json& row : rows) lines += dump(row) + "\n";
    write_file_atomically(out / (name + ".jsonl"), lines);
    summary[name] = rows.size();
  };
  write("generate", collected.generate);
  write("optimize", collected.optimize);
  write("sft", collected.sft);
  std::map<std::string, size_t> kinds;
  for (const Json& row : collected.optimize) ++kinds[row["kind"]];
  summary["kinds"] = kinds;
  std::cout << dump(summary, 2) << '\n';
}

}  // namespace

Command collect_command() {
  return {.name = "collect",
          .summary = "Turn the trajectories of solve into samples for train and sft",
          .example = "stitch collect --input solved --out samples data.samples_per_skill=200",
          .flags = {{"--input", "A folder with results of solve, at any depth"},
                    {"--out", "The folder for generate.jsonl, optimize.jsonl and sft.jsonl"}},
          .run = collect};
}

}  // namespace stitch
