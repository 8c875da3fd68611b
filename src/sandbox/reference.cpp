#include "sandbox/reference.h"

#include <algorithm>

#include "common/error.h"
#include "common/hash.h"
#include "sandbox/checks.h"
#include "sandbox/evidence.h"

namespace stitch {
namespace {

constexpr int kSpareReferences = 16;
constexpr double kCompareSeconds = 600;
/// An output this small says little about its own scale: a sum of signed values may come out near zero.
constexpr int64_t kTinyBytes = 64;

std::string key_of(const std::string& source, const Rules& rules) {
  return digest({source, cat(rules.weight_seed, " ", rules.input_seed)});
}

int64_t cache_budget(const SandboxOptions& options) {
  return std::min<int64_t>(options.memory_mb << 20U, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8);
}

}  // namespace

Reference::Reference(Machine& machine, std::string source, Rules rules)
    : machine_(machine), source_(std::move(source)), rules_(std::move(rules)) {}

const Baseline& Reference::baseline(Devices::Seat& seat) {
  if (!prepared_) {
    seat.lease();  // Before the mutex, always.
    const std::lock_guard lock(mutex_);
    if (!prepared_) prepare(seat.gpu());
    prepared_ = true;
  }
  if (fault_) throw Failure(*fault_);
  return baseline_;
}

void Reference::prepare(const std::string& gpu) {
  // A task may refuse signed inputs. On a GPU that can spoil the context, so it starts again without them.
  for (const bool with_signs : {true, false}) {
    bool signed_draw_running = false;
    try {
      return run(gpu, with_signs, signed_draw_running);
    } catch (const Failure& failure) {
      process_.reset();
      baseline_ = {};
      memory_bytes_ = 0;
      if (failure.starved) throw Error("there is no memory for the reference. ", failure.feedback);
      if (signed_draw_running) continue;
      fault_ = {Status::bad_task, "The task fails on its own. " + failure.feedback};
      return;
    }
  }
}

void Reference::run(const std::string& gpu, bool with_signs, bool& signed_draw_running) {
  baseline_ = {};
  memory_bytes_ = 0;
  const double seconds = machine_.options().run_timeout_s;
  process_ = std::make_unique<Process>(machine_.python(), machine_.launch("reference", gpu, seconds));
  process_->call("load_task", rules_.load_task(source_));
  process_->call("construct");
  const int64_t parameter_bytes = process_->call("place");
  const Json seeds =
      process_->call("draw_seeds", {{"seed", rules_.input_seed}, {"count", rules_.signed_draws.size()}});
  for (size_t i = 0; i < seeds.size(); ++i) {
    process_->allow_seconds(seconds);  // For each, since drawing gigabytes on the host is slow.
    signed_draw_running = rules_.signed_draws[i] && with_signs;
    if (auto draw = run_draw(seeds[i], signed_draw_running)) baseline_.draws.push_back(std::move(*draw));
  }
  process_->allow_seconds(seconds);
  const Draw& last = baseline_.draws.back();
  baseline_.moved_bytes = last.inputs.size() + parameter_bytes + total_bytes(last.results.outputs);
  baseline_.ms = rules_.typical(process_->call("time", rules_.time()));
  baseline_.trace = process_->call("trace").get<Trace>();
  process_->call("retire");
  memory_bytes_ += process_->memory_bytes();
}

std::optional<Draw> Reference::run_draw(uint32_t seed, bool is_signed) {
  Draw draw{.is_signed = is_signed,
            .packed = process_->call("draw", {{"seed", seed}, {"signed", is_signed}})};
  draw.inputs = MemoryFile::of_size(total_bytes(draw.packed.at("tensors")));
  if ((memory_bytes_ += draw.inputs.size()) >> 20U > machine_.options().memory_mb) {
    throw Failure{Status::bad_task, "Its inputs exceed sandbox.memory_mb."};
  }
  process_->call("store_inputs", Json::object(), draw.inputs.fd());
  draw.inputs.freeze();
  process_->call("load_inputs", {{"packed", draw.packed}}, draw.inputs.fd());

  draw.call = {{"seed", rules_.strict ? rules_.weight_seed : seed},
               {"generators", Json::array()},
               {"watch_inputs", rules_.strict}};
  draw.results = process_->call("call", draw.call);
  if (draw.results.outputs.empty()) throw Failure{Status::bad_task, "Its forward returns no tensor."};
  const Json kept = process_->call("keep_expected", {{"summaries", rules_.strict}});
  draw.index = kept.at("index");
  // KernelBench does not seed again between the two models, so their dropout masks differ.
  if (!rules_.strict) draw.call["generators"] = kept.at("generators");
  for (const auto& [name, summary] : kept.at("summaries").items()) {
    if (is_signed && summary.at("finite") != true) return std::nullopt;
    draw.scales[name] = summary.at("scale");
  }
  return draw;
}

void Reference::compare(const Draw& draw, const std::vector<Layout>& layouts, const MemoryFile& actual) {
  const auto scale_in = [](const Draw& source, const Layout& layout) {
    return source.scales.contains(layout.name) ? source.scales.at(layout.name) : 0.0;
  };
  Json tolerances = Json::array();
  for (const Layout& layout : layouts) {
    double scale = scale_in(draw, layout);
    if (layout.bytes <= kTinyBytes) {
      for (const Draw& other : baseline_.draws) scale = std::max(scale, scale_in(other, layout));
    }
    tolerances.push_back(rules_.tolerance(layout, scale, has_products(baseline_.trace)));
  }
  const std::lock_guard lock(mutex_);
  if (broken_) throw Error("the reference process was lost");
  Json measured;
  try {
    process_->allow_seconds(kCompareSeconds);
    measured = process_->call("compare", {{"index", draw.index}, {"rules", tolerances}}, actual.fd());
  } catch (const Failure& failure) {
    broken_ = true;
    throw Error("the reference process was lost: ", failure.feedback);
  } catch (const Error&) {
    broken_ = true;
    throw;
  }
  for (size_t i = 0; i < layouts.size(); ++i) check_values(layouts[i], measured.at(i), draw.is_signed);
}

References::References(Machine& machine, int jobs)
    : machine_(machine), recent_(jobs + kSpareReferences, cache_budget(machine.options())) {}

std::shared_ptr<Reference> References::get(const std::string& source, const Rules& rules) {
  const std::string key = key_of(source, rules);
  const std::lock_guard lock(mutex_);
  if (const auto found = recent_.find(key); found && !(*found)->broken()) return *found;
  auto reference = std::make_shared<Reference>(machine_, source, rules);
  recent_.put(key, reference);
  return reference;
}

void References::weigh(const std::shared_ptr<Reference>& reference) {
  recent_.put(key_of(reference->source(), reference->rules()), reference, reference->memory_bytes());
}

}  // namespace stitch
