#include "reward/service/bench.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "common/log.h"
#include "common/stopwatch.h"
#include "reward/submissions.h"
#include "sandbox/measure/timing.h"
#include "sandbox/sandbox.h"
#include "sandbox/stock.h"

namespace stitch {
namespace {

/// Some rows, scored one way.
struct Pass {
  std::vector<Verdict> verdicts;
  double wall_s = 0;       ///< Without the start of the worker.
  double processor_s = 0;  ///< With it: a process's time is known only once it has ended.
  std::map<std::string, int64_t> counters;
  SandboxInfo sandbox;
};

double processor_seconds() {
  double seconds = 0;
  for (const int who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
      seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    }
  }
  return seconds;
}

template <typename Scoring>
void score_all(const std::string& name, Scoring& scoring, int threads, const std::vector<Job>& jobs,
               Pass& pass) {
  pass.verdicts.resize(jobs.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < jobs.size(); i = next++) {
      const Verdict& verdict = pass.verdicts[i] = scoring.evaluate(jobs[i]);
      log::info(name, " ", i + 1, "/", jobs.size(), " ", dump(verdict.id), ": ", to_string(verdict.status),
                ", ", fixed(verdict.seconds, 1), " s");
    }
  };
  const Stopwatch watch;
  std::vector<std::future<void>> workers(threads);
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  pass.wall_s = watch.seconds();
}

Pass stitch_pass(const std::string& name, SandboxOptions options, const fs::path& cache,
                 const std::vector<Job>& jobs) {
  options.cache_dir = cache;
  options.recheck_share = 0;  // They take only idle time, which would count here.
  Pass pass{.processor_s = -processor_seconds()};
  {
    Sandbox sandbox(options, jobs.front().build_only);
    pass.sandbox = sandbox.info();
    score_all(name, sandbox, pass.sandbox.jobs, jobs, pass);
    pass.counters = sandbox.counters();
  }
  pass.processor_s += processor_seconds();
  return pass;
}

Pass stock_pass(const SandboxOptions& options, const std::vector<Job>& jobs) {
  Pass pass{.processor_s = -processor_seconds()};
  {
    StockScoring stock(options, jobs.front().build_only);
    score_all("stock", stock, stock.jobs(), jobs, pass);
  }
  pass.processor_s += processor_seconds();
  return pass;
}

std::optional<double> median(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  return Timing::of_median(std::move(values)).ms;
}

std::optional<double> median_build_s(const Pass& pass) {
  std::vector<double> seconds;
  for (const Verdict& verdict : pass.verdicts) {
    if (verdict.evidence.builds > 0) seconds.push_back(verdict.evidence.build_seconds.value());
  }
  return median(seconds);
}

Json ratio(std::optional<double> stock, std::optional<double> own) {
  return stock && own ? Json(*stock / *own) : Json();
}

Json summary(const Pass& pass) {
  std::map<std::string, int> statuses;
  int building = 0;
  int fast = 0;
  for (const Verdict& verdict : pass.verdicts) {
    const int builds = verdict.evidence.builds.value_or(0);
    ++statuses[to_string(verdict.status)];
    building += static_cast<int>(builds > 0);
    fast += static_cast<int>(builds > 0 && verdict.evidence.builds_fast == builds);
  }
  Json figures{{"rows", pass.verdicts.size()}, {"statuses", statuses},
               {"rows_that_build", building},  {"median_build_s", or_null(median_build_s(pass))},
               {"wall_s", pass.wall_s},        {"processor_s", pass.processor_s}};
  if (pass.counters.empty()) return figures;
  const auto seconds = [&](const char* name) { return static_cast<double>(pass.counters.at(name)) / 1e3; };
  figures.update({{"rows_on_fast_path", fast},
                  {"device_leased_s", seconds("device_leased_ms_total")},
                  {"device_floor_s", seconds("device_forward_ms_total")}});
  return figures;
}

Json row_of(const Verdict& verdict) {
  Json row{{"status", to_string(verdict.status)}, {"seconds", verdict.seconds}};
  if (verdict.speedup) row["speedup"] = *verdict.speedup;
  const Evidence& all = verdict.evidence;
  row.update(Json(Evidence{.candidate_ms = all.candidate_ms,
                           .builds = all.builds,
                           .builds_fast = all.builds_fast,
                           .build_seconds = all.build_seconds}));
  if (verdict.status != Status::correct && verdict.status != Status::built)
    row["feedback"] = verdict.feedback;
  return row;
}

/// How the two ways compare on the same rows.
Json comparison(const Pass& own, const Pass& stock) {
  Json builds_differ = Json::array();
  Json correctness_differs = Json::array();
  std::vector<double> kernel_ratios;
  for (size_t i = 0; i < own.verdicts.size(); ++i) {
    const Verdict& ours = own.verdicts[i];
    const Verdict& theirs = stock.verdicts[i];
    const auto differ = [&](Status status) { return (ours.status == status) != (theirs.status == status); };
    if (differ(Status::compile_error)) builds_differ.push_back(ours.id);
    if (differ(Status::correct)) correctness_differs.push_back(ours.id);
    if (ours.status == Status::correct && theirs.status == Status::correct) {
      kernel_ratios.push_back(ours.evidence.candidate_ms.value() / theirs.evidence.candidate_ms.value());
    }
  }
  return {{"build_speedup", ratio(median_build_s(stock), median_build_s(own))},
          {"processor_speedup", stock.processor_s / own.processor_s},
          {"wall_speedup", stock.wall_s / own.wall_s},
          {"median_kernel_time_ratio", or_null(median(kernel_ratios))},
          {"builds_differ", builds_differ},
          {"correctness_differs", correctness_differs}};
}

}  // namespace

Json bench_reward(const Config& config, const BenchOptions& options) {
  std::vector<Job> jobs;
  for (const Submission& row : load_submissions(options.input, config.run.seed)) {
    jobs.push_back({row.id, row.prompt.task.source, row.program, row.seed, options.build_only});
  }
  const TempDir caches;
  const Pass cold = stitch_pass("cold", config.sandbox, caches / "all", jobs);
  Json report{{"version", 1},
              {"target", cold.sandbox.target},
              {"profile", cold.sandbox.profile},
              {"hardware", cold.sandbox.hardware},
              {"jobs", cold.sandbox.jobs},
              {"cold", summary(cold)}};
  Json rows = Json::array();
  for (size_t i = 0; i < jobs.size(); ++i)
    rows.push_back({{"id", jobs[i].id}, {"cold", row_of(cold.verdicts[i])}});
  if (!options.cold_only) {
    const Pass warm = stitch_pass("warm", config.sandbox, caches / "all", jobs);
    report["warm"] = summary(warm);
    for (size_t i = 0; i < jobs.size(); ++i) rows[i]["warm"] = row_of(warm.verdicts[i]);
  }

  if (const size_t count = std::min(options.stock_rows, jobs.size()); count > 0) {
    const auto position = [&](size_t i) { return (2 * i + 1) * jobs.size() / (2 * count); };
    std::vector<Job> sample;
    sample.reserve(count);
    for (size_t i = 0; i < count; ++i) sample.push_back(jobs[position(i)]);
    // The stock path checks and times as KernelBench does, so ours must not gain from lighter rules.
    SandboxOptions alike = config.sandbox;
    alike.profile = Profile::kernelbench;
    const bool done = count == jobs.size() && config.sandbox.profile == alike.profile;
    const Pass own = done ? cold : stitch_pass("sample", alike, caches / "sample", sample);
    const Pass stock = stock_pass(config.sandbox, sample);
    report.update(
        {{"sample", summary(own)}, {"stock", summary(stock)}, {"comparison", comparison(own, stock)}});
    for (size_t i = 0; i < count; ++i) rows[position(i)]["stock"] = row_of(stock.verdicts[i]);
  }
  report["rows"] = rows;
  return report;
}

}  // namespace stitch
