#include "experiments/synthesis.h"

#include <algorithm>

#include "common/error.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/stopwatch.h"
#include "experiments/synthesis_journal.h"
#include "reward/scoring.h"
#include "sandbox/check/rules.h"
#include "tasks/synthesis/proposals.h"

namespace stitch {
namespace synth {
namespace {

constexpr size_t kLeastBatch = 32;  // Workers idle at the end of each.
constexpr size_t kMostRejectedInARow = 20;
constexpr const char* kUnaudited = "unaudited";

bool is_kept(const Finding& finding) { return finding.kind == "sound" || finding.kind == kUnaudited; }

std::string source_digest(const Task& task) { return digest({task.source}).substr(0, 16); }

const SizeClass& size_class(const Catalogue& catalogue, const std::string& name) {
  if (catalogue.sizes.contains(name)) return catalogue.sizes.at(name);
  std::vector<std::string> known;
  known.reserve(catalogue.sizes.size());
  for (const auto& entry : catalogue.sizes) known.push_back(entry.first);
  throw UserError("--size: expected one of ", join(known, ", "), "; found \"", name, "\"");
}

class Synthesis {
 public:
  Synthesis(const Config& config, const SynthesisOrder& order, const Catalogue& catalogue,
            const Likeness& likeness)
      : config_(config),
        order_(order),
        proposals_(catalogue, size_class(catalogue, order.size), likeness, order.level, config.run.seed),
        journal_(order.out, {{"run.seed", config.run.seed},
                             {"--size", order.size},
                             {"--level", order.level == 0 ? Json("all") : Json(order.level)},
                             {"sandbox.profile", profile_of(config.sandbox)},
                             {"--no-audit", order.audit ? Json() : Json(true)},
                             {"catalogue", catalogue.digest},
                             {"set of held-out tasks", likeness.digest()}}) {}

  Json run() {
    const Stopwatch clock;
    retrace();
    const size_t resumed = tasks_;
    if (tasks_ < order_.count) extend();
    return {{"version", 1},
            {"out", order_.out.string()},
            {"tasks", tasks_},
            {"new", tasks_ - resumed},
            {"levels", levels_},
            {"rejected", rejected_},
            {"like_held_out", proposals_.held_out()},
            {"edited", edited_},
            {"seconds", clock.seconds()}};
  }

 private:
  void retrace() {
    for (const Journal::Entry& entry : journal_.earlier()) {
      const std::optional<Task> task = proposals_.next();
      if (!task || task->id != entry.finding.task || source_digest(*task) != entry.digest) {
        throw UserError(journal_.path().string(), ": ", entry.finding.task,
                        " is not the task that this release composes in its place; name another --out");
      }
      accept(*task, entry.finding);
    }
    if (tasks_ > 0) log::info(tasks_, " tasks are there from earlier runs");
  }

  void extend() {
    std::optional<Scoring> scoring;
    while (tasks_ < order_.count) {
      const std::vector<Task> batch =
          propose(std::max(kLeastBatch, scoring ? 2 * scoring->scorer.concurrency() : 0));
      if (!order_.audit) {
        for (const Task& task : batch) record(task, {task.id, kUnaudited, ""});
        continue;
      }
      if (!scoring) scoring.emplace(without_judge(config_), false);
      auto task = batch.begin();
      audit_tasks(scoring->scorer, batch, config_.run.seed,
                  [&](const Finding& finding) { record(*task++, finding); });
      log::info(tasks_, " of ", order_.count, " tasks");
    }
  }

  /// Never more than are missing, so that no audit is wasted.
  std::vector<Task> propose(size_t most) {
    std::vector<Task> batch;
    while (batch.size() < std::min(most, order_.count - tasks_)) {
      std::optional<Task> task = proposals_.next();
      if (!task) break;
      if (holds_another_text(*task))
        throw UserError(file_of(*task).string(), " is in the way; move it, or name another --out");
      batch.push_back(std::move(*task));
    }
    if (batch.empty()) {
      throw UserError(order_.catalogue.string(), " is exhausted after ", tasks_, " of ", order_.count,
                      " tasks", order_.level == 0 ? "" : cat(" of level ", order_.level),
                      " (rejected by the audit: ", journal_.earlier().size() + audited_ - tasks_,
                      "; like held-out tasks: ", proposals_.held_out(),
                      "); lower --count, or add operators or plans.", last_rejection_);
    }
    return batch;
  }

  void record(const Task& task, const Finding& finding) {
    if (finding.kind == "unchecked") {
      throw Error("cannot audit ", task.id, ": ", finding.reason, "\nThe same command goes on from the ",
                  tasks_, " tasks so far.");
    }
    journal_.add({finding, source_digest(task)});
    ++audited_;
    accept(task, finding);
    if (is_kept(finding)) {
      rejected_in_a_row_ = 0;
      return;
    }
    log::info(task.id, " is ", finding.kind);
    if (++rejected_in_a_row_ < kMostRejectedInARow) return;
    throw UserError(std::to_string(kMostRejectedInARow),
                    " tasks in a row failed the audit; check the catalogue, --size and the sandbox's limits.",
                    last_rejection_);
  }

  /// The journal comes first, so a file that a crash has left out is written by the next run.
  void accept(const Task& task, const Finding& finding) {
    if (!is_kept(finding)) {
      ++rejected_[finding.kind];
      last_rejection_ = cat(" The last of the rejections in ", journal_.path().string(), " is ", task.id,
                            ": ", finding.reason);
      return;
    }
    ++tasks_;
    ++levels_[cat("level", task.level)];
    if (holds_another_text(task)) {
      log::warning(file_of(task).string(), " has changed since its audit, and stays as it is");
      ++edited_;
    } else if (!fs::exists(file_of(task))) {
      write_file_atomically(file_of(task), task.source);
    }
  }

  fs::path file_of(const Task& task) const { return order_.out / (task.id + ".py"); }

  bool holds_another_text(const Task& task) const {
    const fs::path file = file_of(task);
    return fs::exists(fs::symlink_status(file)) &&
           (!fs::is_regular_file(file) || read_file(file) != task.source);
  }

  const Config& config_;
  const SynthesisOrder& order_;
  Proposals proposals_;
  Journal journal_;
  std::map<std::string, size_t> levels_;
  std::map<std::string, size_t> rejected_;
  std::string last_rejection_;  ///< A sentence for an error message.
  size_t tasks_ = 0;
  size_t edited_ = 0;
  size_t audited_ = 0;  ///< By this run.
  size_t rejected_in_a_row_ = 0;
};

}  // namespace
}  // namespace synth

Json synthesise(const Config& config, const SynthesisOrder& order) {
  const synth::Catalogue catalogue = synth::load_catalogue(order.catalogue);
  if (order.level != 0 && std::ranges::count(catalogue.plans, order.level, &synth::Plan::level) == 0) {
    throw UserError("--level: ", catalogue.file, " has no plan of level ", order.level);
  }
  const synth::Likeness likeness(load_dataset(config.data, config.run.seed));
  return synth::Synthesis(config, order, catalogue, likeness).run();
}

}  // namespace stitch
