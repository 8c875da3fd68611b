#include "experiments/sweep/sweep.h"

#include <atomic>
#include <future>
#include <set>
#include <thread>

#include "common/hash.h"
#include "common/log.h"
#include "common/paths.h"
#include "common/resources.h"
#include "common/run_files.h"
#include "common/secrets.h"
#include "common/subprocess.h"
#include "config/resume_rules.h"
#include "evaluation/evaluation.h"
#include "evaluation/input_digests.h"
#include "evaluation/results.h"
#include "experiments/sweep/summary.h"
#include "reward/files_digest.h"
#include "tasks/splits.h"

namespace stitch {
namespace {

constexpr int kFormatVersion = 1;
/// In a run's folder.
constexpr const char* kOwnFolder = "sweep";

/// Without the defaults, so that a release with more keys finds the same digest.
std::string digest_of(const Config& config) {
  std::string all;
  for (const Key& key : config.section.keys()) {
    if (key.value != key.fallback && key.name != "run.dir" && key.name != "run.accept_changes" &&
        !key.name.starts_with("wandb."))
      all += cat(key.name, "=", key.value, "\n");
  }
  return digest({all});
}

std::string last_error(std::string_view log) {
  constexpr std::string_view kMark = " error: ";
  const std::vector<std::string> lines = split(trim(log), '\n');
  const auto found = std::find_if(lines.rbegin(), lines.rend(), [&](const std::string& line) {
    return line.find(kMark) != std::string::npos;
  });
  return std::string(
      head(found == lines.rend() ? lines.back() : found->substr(found->find(kMark) + kMark.size()), 500));
}

/// The file that a run reads holds no password, so its environment does.
std::vector<std::string> private_variables(const Config& config) {
  std::vector<std::string> urls;
  Json fields = Json::object();
  for (const Key& key : config.section.keys()) {
    if (key.private_value.empty() || key.private_value == key.value) continue;
    const Json whole = Json::parse(key.private_value);
    for (const auto& [name, value] : whole.items()) {
      if (!whole.is_object()) {
        urls.push_back(value);
      } else if (names_secret(name)) {
        fields[key.name][name] = value;
      }
    }
  }
  return {cat(kPrivateUrls, "=", join(urls, " ")), cat(kPrivateFields, "=", dump(fields))};
}

/// Runs a command of Stitch under the launcher, and returns what it printed.
std::string launch(const Sweep& sweep, const std::string& device, const std::string& command,
                   const Config& config, const fs::path& folder) {
  const fs::path file = fs::absolute(folder / (command + ".yaml"));
  const fs::path log = folder / (command + ".log");
  write_file_atomically(file, to_yaml(config));
  const OutputFile made(log, OutputFile::Mode::append);
  const size_t earlier_bytes = fs::file_size(log);
  // A run must not outlive the sweep. At SIGTERM it writes a checkpoint.
  std::vector<std::string> words{"setpriv", "--pdeathsig", "TERM", "env"};
  if (!device.empty()) words.push_back("CUDA_VISIBLE_DEVICES=" + (device == "cpu" ? "" : device));
  // OpenMP's threads spin at every barrier, so runs that overlap on a core slow down tenfold.
  if (device == "cpu" && !environment("OMP_NUM_THREADS")) {
    words.push_back(cat("OMP_NUM_THREADS=",
                        std::max<size_t>(std::thread::hardware_concurrency() / sweep.devices.size(), 1)));
  }
  words.insert(words.end(),
               {"sh", "-c", cat(R"(exec 2>>"$0" </dev/null; exec env )", trim(sweep.launcher), R"( "$@")"),
                log, program_dir() / "stitch", command, "-c", file});
  if (command == "eval") words.insert(words.end(), {"--output", fs::absolute(folder / "eval.jsonl")});
  Subprocess process(words, private_variables(config));
  std::string printed;
  while (const auto line = process.read_line()) printed += *line + "\n";
  if (const int status = process.finish(/*grace_s=*/600); status != 0) {
    throw Error(command, " ended with status ", status, ": ",
                last_error(read_file(log).substr(earlier_bytes)), " (", log.string(), ")");
  }
  return printed;
}

Config in_group(const Config& config, const Sweep& sweep) {
  if (config.wandb.project.empty() || !config.wandb.group.empty()) return config;
  return with_overrides(
      config, {"wandb.group=" + dump(fs::weakly_canonical(fs::absolute(sweep.dir)).filename().string())});
}

/// Such as "paper-seed1 12/40".
std::string steps_of(const SweepRun& run) {
  const fs::path log = fs::path(run.training.run.dir) / kMetricsFile;
  const int64_t steps = fs::exists(log) ? std::ranges::count(read_file(log), '\n') : 0;
  const int64_t planned = run.training.train.steps;
  return cat(run.name, " ", steps < planned ? cat(steps, "/", planned) : "evaluating");
}

Config evaluation_of(const SweepRun& run) {
  const fs::path final = fs::path(run.training.run.dir) / "final";
  const std::string path = dump(escape_path(final));
  // eval would measure a served Coder in the policy's place.
  const Config config = with_overrides(run.evaluation, {"agents.coder.model=null"});
  if (run.training.model.lora.rank > 0) return with_overrides(config, {"model.adapter=" + path});
  return with_overrides(config, {"model.path=" + path, "model.shape=null", "model.tokenizer=null"});
}

/// The seed makes a shape's weights, and an adapter is saved without them.
void require_same_base(const SweepRun& run) {
  const ModelOptions& model = run.training.model;
  if (model.shape.empty() || model.lora.rank == 0 || run.training.run.seed == run.evaluation.run.seed) return;
  throw UserError(
      "its adapter would be evaluated on other random weights than those of its own run.seed; set "
      "model.lora.rank=0, or model.path instead of model.shape");
}

/// What is done so far: the digests of the configurations and reward files that were trained and evaluated
/// with, and the evaluation.
class Record {
 public:
  Record(const SweepRun& run, InputDigests& inputs)
      : run_(run),
        folder_(fs::path(run.training.run.dir) / kOwnFolder),
        training_files_(files_digest(run.training.reward)),
        evaluation_files_(files_digest(run.evaluation.reward)),
        training_inputs_(inputs.of(run.training)),
        evaluation_inputs_(inputs.of(run.evaluation)) {
    if (fs::exists(file())) json_ = read_json(file());
    if (json_.value("version", 0) != kFormatVersion)
      throw UserError(file().string(), " was written by a later release");

    if (!json_.contains("trained") && !has_checkpoints()) return;
    const auto require_same = [&](const std::string& what, const Json& then, const Json& now) {
      if (then == now || run.training.run.accept_changes) return;
      throw UserError("its ", what, " has changed since it was trained; remove ", run.training.run.dir,
                      " to train it again, or set run.accept_changes=true to keep it");
    };
    require_same("rubric or the file of a term", json_.value("training_files", training_files_),
                 training_files_);
    for (const auto& [what, now] : training_inputs_.items())
      require_same(what == "model" ? what : "set of " + what,
                   json_.value("training_inputs", training_inputs_).value(what, now), now);
  }

  /// Throws UserError if its folder holds a run with other settings, whose results this one would replace.
  void require_own_folder() const {
    const fs::path run = folder_.parent_path();
    if (!is_trained() && is_run_folder(run) && !fs::is_empty(run / kMetricsFile))
      require_same_run(load_stored_config(run / kConfigFile), run_.training);
  }

  Json evaluation() const {
    const bool is_current = is_trained() && json_.value("evaluated", "") == digest_of(run_.evaluation) &&
                            json_.value("evaluation_files", evaluation_files_) == evaluation_files_ &&
                            json_.value("evaluation_inputs", Json()) == evaluation_inputs_;
    return is_current ? json_.at("evaluation") : Json();
  }

  void complete(const Sweep& sweep, const std::string& device) {
    const Json inputs{{"training_files", training_files_}, {"training_inputs", training_inputs_}};
    // Where the record names no inputs, train checks them against the checkpoint and takes no step.
    if (!is_trained() || (!json_.contains("training_inputs") && has_checkpoints())) {
      if (!json_.contains("trained") && !has_checkpoints()) json_.update(inputs);
      save();
      launch(sweep, device, "train", in_group(run_.training, sweep), folder_);
      json_.erase("evaluated");
      json_.update(inputs);
      json_["trained"] = digest_of(run_.training);
      save();
    }
    if (json_.contains("evaluation")) json_["earlier_evaluation"] = json_["evaluation"];
    const std::string printed = launch(sweep, device, "eval", evaluation_of(run_), folder_);
    // A launcher may print lines of its own.
    const size_t start = std::min(printed.find("{\n"), printed.size());
    std::istringstream(printed.substr(start)) >> json_["evaluation"];
    json_.update({{"evaluated", digest_of(run_.evaluation)},
                  {"evaluation_files", evaluation_files_},
                  {"evaluation_inputs", evaluation_inputs_}});
    save();
  }

 private:
  void save() const {
    fs::create_directories(folder_);
    write_file_atomically(file(), dump(json_, 2) + "\n");
  }

  fs::path file() const { return folder_ / "result.json"; }
  bool has_checkpoints() const {
    const fs::path checkpoints = folder_.parent_path() / "checkpoints";
    return fs::exists(checkpoints) && !fs::is_empty(checkpoints);
  }

  bool is_trained() const {
    return json_.value("trained", "") == digest_of(run_.training) &&
           fs::exists(folder_.parent_path() / "final");
  }

  const SweepRun& run_;
  fs::path folder_;
  std::string training_files_;
  std::string evaluation_files_;
  Json training_inputs_;
  Json evaluation_inputs_;
  Json json_{{"version", kFormatVersion}};
};

}  // namespace

void check_sweep(const Sweep& sweep, const std::function<void(const Config&)>& check_training) {
  require_replaceable("dir", sweep.dir / kSummaryFile, summary_kind(sweep));
  InputDigests inputs;
  std::string name = "the evaluation";
  log::set_level(log::Level::warning);
  try {
    const Config& evaluation = sweep.runs.front().evaluation;
    evaluation_prompts(load_dataset(evaluation.data, evaluation.run.seed), evaluation.eval);
    check_comparison(evaluation);
    reject_ignored_keys(evaluation);
    const Scorer scorer(evaluation, {}, nullptr);
    std::set<std::string> arms;  // Their runs differ only in the seed, so one stands for all.
    for (const SweepRun& run : sweep.runs) {
      name = run.name;
      require_same_base(run);
      reject_ignored_keys(run.training);
      const Record record(run, inputs);
      record.require_own_folder();
      if (record.evaluation().is_null() && arms.insert(run.arm).second) check_training(run.training);
    }
  } catch (const UserError& error) {
    throw UserError(name, ": ", error.what());
  }
  log::set_level(log::Level::info);
}

std::vector<Outcome> run_sweep(const Sweep& sweep,
                               const std::function<void(const std::vector<Outcome>&)>& progress) {
  const Fd lock = lock_folder("dir", sweep.dir);
  InputDigests inputs;
  std::vector<Outcome> outcomes(sweep.runs.size());
  std::vector<size_t> unfinished;
  for (size_t index = 0; index < outcomes.size(); ++index) {
    outcomes[index].evaluation = Record(sweep.runs[index], inputs).evaluation();
    outcomes[index].results = flat_results(outcomes[index].evaluation);
    if (outcomes[index].evaluation.is_null()) unfinished.push_back(index);
  }
  // Seed by seed, so that a drift of the machine's speed falls on all arms alike.
  std::ranges::stable_sort(unfinished, {}, [&](size_t index) { return sweep.runs[index].training.run.seed; });
  log::info(unfinished.size(), " of ", outcomes.size(), " runs are unfinished");
  progress(outcomes);

  std::mutex mutex;
  std::optional<log::Progress> status(std::in_place, "");
  std::atomic<size_t> next = 0;
  std::vector<bool> ended(unfinished.size());
  const auto work = [&](const std::string& device) {
    for (size_t turn = next++; turn < unfinished.size(); turn = next++) {
      const SweepRun& run = sweep.runs[unfinished[turn]];
      log::info(turn + 1, "/", unfinished.size(), " ", run.name, device.empty() ? "" : " on ", device);
      Outcome outcome;
      try {
        Record record(run, inputs);
        record.complete(sweep, device);
        outcome.evaluation = record.evaluation();
        outcome.results = flat_results(outcome.evaluation);
      } catch (const std::exception& error) {
        log::warning(run.name, ": ", outcome.error = error.what());
      }
      const std::lock_guard alone(mutex);
      outcomes[unfinished[turn]] = std::move(outcome);
      ended[turn] = true;
      status.emplace("");  // Its line makes way for a table.
      progress(outcomes);
    }
  };
  std::vector<std::future<void>> slots;
  for (const std::string& device :
       sweep.devices.empty() ? std::vector<std::string>(sweep.parallel) : sweep.devices)
    slots.push_back(std::async(std::launch::async, work, device));
  const auto running = [&] {
    std::vector<std::string> runs;
    for (size_t turn = 0; turn < std::min(next.load(), ended.size()); ++turn) {
      if (!ended[turn]) runs.push_back(steps_of(sweep.runs[unfinished[turn]]));
    }
    return cat(std::ranges::count(ended, true), "/", ended.size(), " runs have ended; ", join(runs, ", "));
  };
  for (std::future<void>& slot : slots) {
    while (slot.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
      const std::lock_guard alone(mutex);
      status->show(running);
    }
    slot.get();
  }
  return outcomes;
}

}  // namespace stitch
