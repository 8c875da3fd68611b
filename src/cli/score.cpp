#include <iostream>

#include "cli/command.h"
#include "cli/output.h"
#include "common/error.h"
#include "common/log.h"
#include "common/stopwatch.h"
#include "reward/readable.h"
#include "reward/scoring.h"
#include "reward/submissions.h"

namespace stitch {
namespace {

void score_one(const Config& config, const fs::path& task, const fs::path& candidate, bool as_json,
               bool build_only) {
  Submission submission{
      .id = candidate, .seed = static_cast<uint64_t>(config.run.seed), .build_only = build_only};
  submission.prompt.task.id = task.stem();
  submission.prompt.task.source = read_text(task);
  submission.program = load_program(candidate);
  const Verdict verdict = Scoring(config, build_only).scorer.score({submission}).front();
  std::cout << (as_json ? dump(verdict) + "\n" : readable(verdict));
  if (verdict.status == Status::infra_error) throw Error("the candidate could not be scored");
  if (judge_failed(verdict)) throw Error("the judge gave no scores");
}

OutputKind verdicts_kind(const std::vector<Submission>& submissions) {
  OutputKind rows = verdict_rows("verdicts of stitch score", {"status", "evidence"});
  if (!submissions.empty() && submissions.front().id.ends_with("_kernel.py")) return rows;
  return {rows.name,
          [rows](const fs::path& file) { return rows.recognises(file) && !names_kernel_files(file); }};
}

void score_many(const Config& config, const fs::path& input, const fs::path& output, bool build_only) {
  std::vector<Submission> submissions = load_submissions(input, config.run.seed);
  for (Submission& submission : submissions) submission.build_only = build_only;
  check_output("--output", output, verdicts_kind(submissions), {input});
  Scoring scoring(config, build_only);
  RunJournal journal(config, scoring.scorer.sandbox(), output);
  scoring.scorer.keep_runs_in(journal);
  if (journal.size() > 0) log::info("going on with ", journal.size(), " verdicts from an earlier try");
  OutputFile file(output);
  std::map<Status, size_t> counts;
  size_t done = 0;
  size_t unjudged = 0;
  const Stopwatch watch;
  scoring.scorer.score(
      submissions,
      [&](const Verdict& verdict) {
        file.write(dump(verdict) + "\n");
        ++counts[verdict.status];
        unjudged += judge_failed(verdict) ? 1 : 0;
      },
      [&](const Verdict& verdict) {
        log::info(++done, "/", submissions.size(), " ", dump(verdict.id), ": ", to_string(verdict.status));
      });
  std::vector<std::string> summary;
  summary.reserve(counts.size());
  for (const auto& [status, count] : counts) summary.push_back(cat(count, " ", to_string(status)));
  log::info("wrote ", output.string(), " in ", fixed(watch.seconds(), 1), " s: ", join(summary, ", "));
  if (counts.contains(Status::infra_error)) {
    throw Error(
        cat(counts[Status::infra_error], " of the rows could not be scored; their feedback says why"));
  }
  if (unjudged > 0) throw Error("the judge gave no scores for ", unjudged, " of the rows");
  journal.finish();
}

void score(const Config& config, const Arguments& given) {
  const size_t one = given.count("--task") + given.count("--candidate");
  const size_t many = given.count("--input") + given.count("--output");
  const bool build_only = given.contains("--build-only");
  if (one == 2 && many == 0) {
    score_one(config, given.at("--task"), given.at("--candidate"), given.contains("--json"), build_only);
  } else if (many == 2 && one == 0) {
    score_many(config, given.at("--input"), given.at("--output"), build_only);
  } else {
    throw UserError("score takes either --task and --candidate, or --input and --output");
  }
}

}  // namespace

Command score_command() {
  return {.name = "score",
          .summary = "Build, check, time and judge candidates",
          .example =
              "stitch score --task data/prompts/example_task.py --candidate data/prompts/example_cpu.py "
              "sandbox.target=cpu",
          .flags = {{"--task", "A Python file with Model, get_inputs and get_init_inputs"},
                    {"--candidate", "A Python file with ModelNew, or a folder with model_new.py"},
                    {"--json", "Print the verdict as one JSON object", false},
                    {"--input", "JSON Lines with id, reference and candidate"},
                    {"--output", "Where their verdicts go, as JSON Lines"},
                    {"--build-only", "Only build the candidates, which needs nvcc but no GPU", false}},
          .run = score};
}

}  // namespace stitch
