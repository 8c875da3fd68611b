#include "sandbox/check/reference_run.h"

#include <cmath>

#include "common/log.h"

namespace stitch {
namespace {

constexpr int64_t kFirstRuns = 8;  // That fill a GPU.
constexpr int64_t kInputMultiple = 10;

Failure too_large() {
  return {Status::bad_task, "Its draws of inputs and its weights exceed sandbox.memory_mb."};
}

}  // namespace

Baseline ReferenceRun::complete() try {
  work_on_host();
  take_device();
  begin_step();
  baseline_.parameter_bytes = call(op::kPlace);
  measure();
  require_enough_memory(reservation_, caller());
  const Draw& own = baseline_.draws.front();
  baseline_.moved_bytes = baseline_.parameter_bytes + total_bytes(own.results.outputs);
  for (const Json& input : own.inputs->packed.at("tensors")) {
    if (!input.contains("second_draw_of")) baseline_.moved_bytes += input.at("bytes").get<int64_t>();
  }
  reservation_.count_forward_calls(baseline_.timing.ms *
                                   Rules::forward_calls(baseline_.draws.size(), baseline_.timing.calls));
  if (baseline_.has_referee) {
    call(op::kStandBy);
    reservation_.booking().resize(0, baseline_.referee_bytes());
  } else {
    baseline_.gpu_peak_bytes = std::max(baseline_.gpu_peak_bytes, call(op::kRetire).get<int64_t>());
  }
  setting_.memory_bytes = stored_bytes_ + (baseline_.has_referee ? 0 : process_.memory_bytes());
  return std::move(baseline_);
} catch (const Failure& failure) {
  reservation_.blame_others_for(failure);
  throw;
}

void ReferenceRun::take_device() {
  // Until its first call, only the inputs tell what it needs.
  const int64_t bytes = std::max(setting_.machine.gpu_bytes() / kFirstRuns, kInputMultiple * input_bytes_);
  reservation_.lease({.alone = !setting_.machine.can_share_gpus() || bytes > setting_.machine.gpu_bytes() / 2,
                      .bytes = bytes,
                      .task = setting_.task});
  reservation_.schedule(process_);
}

/// All that needs no lease, unless the task itself touches the GPU.
void ReferenceRun::work_on_host() {
  baseline_.precision = call(op::kLoadTask, rules_.load_task(setting_.source));
  check_task();
  const int64_t bytes = input_bytes_ = call(op::kEstimateInputs, {{"source", setting_.source}});
  if (rules_.draws * bytes >> 20U > options_.memory_mb) throw too_large();
  // Outputs are guessed to be as large as inputs. Those that hold a GPU cannot wait: others wait for them.
  const bool may_stay_on_gpu = kInputMultiple * bytes < setting_.machine.gpu_bytes() / 2;
  const int64_t outputs =
      may_stay_on_gpu ? 0 : std::max<int64_t>(std::ssize(rules_.variations), rules_.draws);
  const int64_t estimate = (rules_.draws + outputs) * std::max<int64_t>(bytes, 0);
  if (reservation_.holds_gpu()) {
    setting_.memory_bytes += estimate;
  } else {
    setting_.admit(setting_.memory_bytes, estimate);
  }
  construct();
  call(op::kDrawSeeds, {{"seed", rules_.input_seed}, {"count", rules_.draws}}).get_to(seeds_);
  if (bytes >= rules_.device_draw_bytes) return;
  for (const uint32_t seed : seeds_) inputs_.push_back(draw_inputs(seed, false));
}

std::shared_ptr<const StoredInputs> ReferenceRun::draw_inputs(uint32_t seed, bool on_device) {
  begin_step();
  const auto inputs = std::make_shared<StoredInputs>();
  inputs->packed =
      call(op::kDraw, {{"seed", seed}, {"on_device", on_device}, {"varied", !rules_.variations.empty()}});
  inputs->file = store_tensors(total_bytes(inputs->packed.at("tensors")));
  return inputs;
}

MemoryFile ReferenceRun::store_tensors(int64_t bytes) {
  stored_bytes_ += bytes;
  if (stored_bytes_ >> 20U > options_.memory_mb) throw too_large();
  setting_.memory_bytes = std::max(setting_.memory_bytes.load(), stored_bytes_);
  MemoryFile file = MemoryFile::of_size(bytes);
  call(op::kStoreTensors, Json::object(), file.fd());
  file.freeze();
  return file;
}

Json ReferenceRun::run_on(Draw& draw) {
  draw.results = call(op::kCall, draw.call);
  if (draw.results.outputs.empty()) throw Failure{Status::bad_task, "Its forward returns no tensor."};
  Json kept = call(op::kKeepExpected,
                   {{"summaries", !rules_.variations.empty()}, {"on_host", !baseline_.has_referee}});
  draw.index = kept.at("index");
  return kept;
}

void ReferenceRun::begin_step(size_t variation) {
  process_.allow_seconds(options_.run_timeout_s);
  variation_ = variation;
}

Json ReferenceRun::call(Operation operation, const Json& arguments, int file) {
  return process_.call(operation, arguments, file, [this](const Json& /*device*/) {
    take_device();
    return process_.exchange(Json::object());
  });
}

}  // namespace stitch
