#include "trainer/run.h"

#include <malloc.h>

#include "common/error.h"
#include "common/log.h"
#include "common/model_file_names.h"
#include "common/run_files.h"
#include "model/device.h"
#include "sandbox/measure/free_memory.h"
#include "trainer/agreement.h"
#include "trainer/checkpoint/wandb.h"
#include "trainer/memory.h"

namespace stitch {
namespace {

constexpr const char* kTable = "rollouts";
/// Of the run's time, for copies to the host that are not written.
constexpr double kSnapshotShare = 0.05;
constexpr double kHeldShare = 0.4;  // Of the host's memory.
constexpr double kSlowDiskBytesPerSecond = 2e7;
constexpr int64_t kMostSkippedSteps = 5;
constexpr int64_t kStepsForEstimate = 20;

std::shared_ptr<CheckpointWriter> take_folder(const Config& config, const std::string& command,
                                              Collective& ranks) {
  require_same_config(config, ranks);
  auto writer = ranks.is_first() ? std::make_shared<CheckpointWriter>(config, command) : nullptr;
  ranks.barrier();
  return writer;
}

double memory_of(at::Device device) {
  return device.is_cuda() ? total_memory(device) : static_cast<double>(host_memory().total);
}

void admit(const Config& config, const ModelFiles& files, const Rank& rank, bool samples) {
  const bool on_gpu = rank.device.is_cuda();
  const int sharers = on_gpu ? 1 : ranks_on_node(*rank.ranks);
  const double bytes =
      config.run.memory_gb > 0 ? config.run.memory_gb * 1e9 : memory_of(rank.device) / sharers;
  const MemoryEstimate estimate =
      MemoryPlan{config, files, on_gpu, rank.ranks->launch().size, samples}.require_fit(bytes);
  log::info("memory: a rank needs at least ", fixed(estimate.least() / 1e9, 1), " of its ",
            fixed(bytes / 1e9, 1), " GB");
}

/// As rank 0 sees it. A new copy is made while the last one is still held.
bool fits_host(const ModelState& state, Collective& ranks) {
  const bool fits = state.bytes() <= kHeldShare * memory_of(at::kCPU);
  if (ranks.is_first() && !fits) {
    log::warning("the ", fixed(state.bytes() / 1e9, 0),
                 " GB of a checkpoint do not fit the host's memory twice, so a stop loses the steps since "
                 "the last one; see checkpoint.every");
  }
  return ranks.gather(fits).front();
}

StepLog take_step(Method& method, int64_t index) {
  try {
    return method.step(index);
  } catch (const c10::OutOfMemoryError& error) {
    throw Error(
        "the GPU is out of memory; lower train.micro_batch_tokens, rollout.kv_cache_gb or the token limits. ",
        error.what_without_backtrace());
  }
}

}  // namespace

std::string show_metric(const Json& value, int decimals) {
  return value.is_number() && std::isfinite(value.get<double>()) ? fixed(value.get<double>(), decimals) : "-";
}

Run::Run(const Config& config, const std::string& command, const Rank& rank, Heartbeats& heartbeats)
    : config_(config),
      writer_(take_folder(config, command, *rank.ranks)),
      coder_(config, rank, [&](const ModelFiles& files) { admit(config, files, rank, command == "train"); }),
      optimiser_(coder_.policy(), config.train, rank.replicas->launch()),
      state_(coder_.policy(), optimiser_, rank),
      holds_state_(config.checkpoint.on_stop && fits_host(state_, *rank.ranks)),
      provenance_(inherit_provenance()) {
  if (!writer_) return;
  beside_weights_ = coder_.tokenizer().files();
  if (holds_state_) heartbeats.before_stopping([writer = writer_] { writer->rescue(); });
}

Provenance Run::inherit_provenance() {
  Json stored;
  if (writer_) {
    const ModelFiles& files = coder_.policy().files();
    const std::optional<fs::path> resumed = writer_->folder().resumed_from();
    if (!resumed && !config_.run.from.empty())
      source_ = find_policy("run.from", config_.run.from, /*with_optimiser=*/true);
    Provenance own({files.folder, files.adapter, source_ ? source_->weights : resumed.value_or("")});
    own.base = weights_stamp(files.folder);
    stored = own.json();
  }
  Provenance all;
  all.add(coder_.ranks().gather(stored).front());
  return all;
}

bool Run::resumes() const {
  return coder_.ranks().gather(writer_ && writer_->folder().resumed_from()).front();
}

void Run::complete(Method& method) {
  int64_t first = 0;
  with_lease(coder_.device(), [&] {
    fingerprints_ = {{"model weights", fingerprint(coder_.policy(), at::kBFloat16)}};
    const at::ScalarType type = coder_.policy().decoder().type();
    unrounded_fingerprint_ = type == at::kBFloat16 ? fingerprints_["model weights"].get<std::string>()
                                                   : fingerprint(coder_.policy(), type);
    fingerprints_.update(method.inputs().parts);
    require_same(fingerprints_, coder_.ranks());
    first = resume(method);
  });
  std::optional<WandbLogger> wandb;
  if (writer_) {
    beside_weights_[kProvenanceFile] = dump(provenance_.json()) + "\n";
    writer_->begin();
    wandb.emplace(config_);
  }
  if (first == 0) {
    const EvalLog evaluation = method.evaluate_start();
    if (writer_) writer_->log_start(evaluation);
  }
  const Optimiser::State& state = optimiser_.state();
  int64_t skipped_steps = 0;
  for (int64_t index = first; index < config_.train.steps; ++index) {
    const log::Progress progress(cat("step ", index + 1, "/", config_.train.steps, time_left(index)));
    const Stopwatch watch;
    const double rate = learning_rate_at(config_.train, index);
    optimiser_.set_learning_rate(rate);
    const auto [updates, skipped] = std::pair(state.updates, state.skipped);
    StepLog step = take_step(method, index);
    malloc_trim(0);  // The C library would keep a varying part of what the step has freed.
    Json row{{"step", index}};
    if (writer_) row.update(step.metrics);
    row.update({{"learning_rate", rate},
                {"skipped_updates", state.skipped},
                {"time/step", watch.seconds()},
                {"memory/host_gb", resident_host_memory() / 1e9}});
    if (coder_.device().is_cuda()) row["memory/peak_gb"] = peak_memory(coder_.device()) / 1e9;
    step.metrics = std::move(row);
    step_seconds_ += (watch.seconds() - step_seconds_) /
                     static_cast<double>(std::min(index - first + 1, kStepsForEstimate));
    record(index, step, method);
    skipped_steps = state.updates > updates ? 0 : skipped_steps + (state.skipped > skipped ? 1 : 0);
    if (skipped_steps == kMostSkippedSteps) break;
  }
  coder_.ranks().barrier();  // Rank 0 logs the step before any rank ends the job.
  if (skipped_steps == kMostSkippedSteps || (state.updates == 0 && state.skipped > 0)) {
    throw Error(
        "every update of the last steps was skipped, since its gradient was not finite; check the model's "
        "weights, ",
        "the learning rate and the rewards");
  }
  if (state.updates == 0 && config_.train.steps > 0)
    throw Error("no step gave an update, since no reply had a reward to learn from; samples.jsonl says why");
  wait_for_disk([&] {
    const CheckpointWriter::Write final = snapshot(ModelState::Parts::weights, {});
    if (writer_) writer_->publish(final);
  });
  if (writer_) log::info("wrote ", (fs::path(config_.run.dir) / "final").string());
}

void Run::wait_for_disk(const std::function<void()>& write) const {
  Collective& ranks = coder_.ranks();
  ranks.set_timeout(config_.run.timeout_s + state_.bytes() / kSlowDiskBytesPerSecond);
  write();
  ranks.barrier();
  ranks.set_timeout(config_.run.timeout_s);
}

std::string Run::time_left(int64_t done) const {
  if (step_seconds_ == 0 || done == config_.train.steps) return "";
  return cat(" (", duration(step_seconds_ * static_cast<double>(config_.train.steps - done)), " left)");
}

void Run::record(int64_t index, const StepLog& step, const Method& method) {
  const CheckpointOptions& options = config_.checkpoint;
  const int64_t done = index + 1;
  const bool is_due = done == config_.train.steps || (options.every > 0 && done % options.every == 0) ||
                      (writer_ && options.best.starts_with("eval/") && writer_->beats_best(step.metrics));
  const bool is_cheap = holds_state_ && snapshot_seconds_ <= kSnapshotShare * since_snapshot_.seconds();
  const Json decided = coder_.ranks().gather({{"is_due", is_due}, {"is_taken", is_due || is_cheap}}).front();
  const auto log_and_take = [&] {
    CheckpointWriter::Write state;
    if (decided["is_taken"]) {
      since_snapshot_.lap();
      state = snapshot(ModelState::Parts::all, progress_files(done, method));
      snapshot_seconds_ = since_snapshot_.lap();
    }
    if (!writer_) return;
    const Stopwatch waiting;
    writer_->record(step, std::move(state));
    if (decided["is_taken"]) snapshot_seconds_ += waiting.seconds();
    if (!step.progress.empty())
      log::info("step ", done, "/", config_.train.steps, "  ", step.progress, time_left(done));
  };
  if (decided["is_due"]) {
    return wait_for_disk([&] {
      log_and_take();
      if (writer_) writer_->flush();
    });
  }
  log_and_take();
  // Open MPI 5 kills a quarter of a second after SIGTERM, whatever it is told.
  if (writer_ && decided["is_taken"] && coder_.ranks().launch().launcher == Launcher::mpirun)
    writer_->flush_interim();
}

SavedFiles Run::progress_files(int64_t steps, const Method& method) const {
  SavedFiles files;
  if (!writer_) return files;
  const Optimiser::State& state = optimiser_.state();
  MethodState own = method.state();
  if (own.table.defined() && own.table.numel() > 0) files.tensors[kBacklogFile] = {{kTable, own.table}};
  files.texts[kStateFile] = dump({{"steps", steps},
                                  {"updates", state.updates},
                                  {"skipped", state.skipped},
                                  {"fingerprints", fingerprints_},
                                  {"method", std::move(own.json)}});
  return files;
}

CheckpointWriter::Write Run::snapshot(ModelState::Parts parts, SavedFiles others) {
  others.texts.insert(beside_weights_.begin(), beside_weights_.end());
  if (holds_state_) {
    with_lease(coder_.device(), [&] {
      SavedFiles own = state_.copy(parts);
      others.tensors.merge(own.tensors);
      own.texts.merge(others.texts);
      others.texts = std::move(own.texts);
    });
    return [files = std::move(others)](const fs::path& folder) { files.write(folder); };
  }
  const auto stream = [this, parts](const fs::path& folder) {
    with_lease(coder_.device(), [&] { state_.write(folder, parts); });
  };
  if (!writer_) stream({});
  return [stream, others = std::move(others)](const fs::path& folder) {
    others.write(folder);
    stream(folder);
  };
}

bool Run::inputs_changed(const Json& stored, const Method& method) const {
  // A checkpoint has either these two, or one for each part.
  const Json now = stored.contains("model")
                       ? Json{{"model", unrounded_fingerprint_},
                              {"data, templates, tokenizer, rubric or terms", method.inputs().whole()}}
                       : fingerprints_;
  std::vector<std::string> changed;
  for (const auto& [what, value] : now.items()) {
    if (stored.value(what, value) != value) changed.push_back(what);
  }
  if (changed.empty()) return false;
  const std::string fact =
      cat("the ", join(changed, " and the "), " of ", config_.run.dir, " changed since its checkpoint");
  if (!config_.run.accept_changes)
    throw UserError(fact, "; undo that, choose another run.dir, or go on with run.accept_changes=true");
  log::warning(fact);
  return true;
}

fs::path Run::source() const {
  const Section& section = config_.run.section;
  const TrainedPolicy& source = source_.value();
  if (const std::string theirs = verify_checkpoint(source.weights).value("command", ""); theirs != "train")
    section.reject("from", cat("is a run of stitch ", theirs,
                               "; start from its final/ with model.path or model.adapter"));
  const Config then = load_stored_config(source.run / kConfigFile);
  const Json stored = read_json(source.weights / kStateFile).at("fingerprints");
  // A new adapter's first values follow the seed and count in the fingerprint, but not in the KL reference.
  const bool is_drawn =
      then.run.seed != config_.run.seed && then.model.lora.rank > 0 && then.model.adapter.empty();
  const std::string base = Provenance({source.weights}).base;
  const bool has_base = base.empty() ? then.model.path == config_.model.path : base == provenance_.base;
  const bool is_same = is_drawn ? then.model.shape.empty() && has_base && config_.model.adapter.empty()
                       : stored.contains("model")
                           ? stored["model"] == unrounded_fingerprint_
                           : stored.at("model weights") == fingerprints_.at("model weights");
  const bool is_scaled_alike = !is_drawn || then.model.lora.alpha == config_.model.lora.alpha;
  if (!is_same || !is_scaled_alike)
    section.reject("from",
                   "that run started from another model, which is its KL reference; leave model.* as it has "
                   "them, and with model.shape run.seed too");
  log::info("starting from ", source.weights.string());
  return source.weights;
}

void Run::load(const fs::path& checkpoint, const Json& stored) {
  state_.read(checkpoint);
  Optimiser::State& state = optimiser_.state();
  state.updates = stored.at("updates");
  state.skipped = stored.at("skipped");
}

int64_t Run::resume(Method& method) {
  Collective& ranks = coder_.ranks();
  if (!config_.run.from.empty() && !resumes()) {
    const fs::path checkpoint = writer_ ? source() : "";
    const Json stored =
        ranks.gather(writer_ ? read_json(checkpoint / kStateFile).at("updates") : Json()).front();
    load(checkpoint, {{"updates", stored}, {"skipped", 0}});
    return 0;
  }
  const fs::path checkpoint = writer_ ? writer_->folder().resumed_from().value_or("") : "";
  Json stored = checkpoint.empty() ? Json() : read_json(checkpoint / kStateFile);
  if (!checkpoint.empty()) stored["is_stale"] = inputs_changed(stored.at("fingerprints"), method);
  at::Tensor table;
  if (!checkpoint.empty() && fs::exists(checkpoint / kBacklogFile)) {
    table = read_safetensors(checkpoint / kBacklogFile).at(kTable).clone();
    stored["table"] = table.sizes().vec();
  }
  stored = ranks.gather(stored).front();
  if (stored.is_null()) return 0;

  load(checkpoint, stored);
  if (stored.contains("table")) {
    table = (writer_ ? table : at::zeros(stored["table"].get<std::vector<int64_t>>())).to(coder_.device());
    ranks.all_reduce(table);
    table = table.cpu();
  }
  method.restore({stored.at("method"), table, stored.at("is_stale")});

  log::info("resuming from ", checkpoint.string());

  return stored.at("steps");
}

}  // namespace stitch
