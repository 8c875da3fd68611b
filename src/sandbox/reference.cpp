#include "sandbox/reference.h"

#include <algorithm>

#include "common/error.h"
#include "sandbox/checks.h"
#include "sandbox/evidence.h"
#include "sandbox/tenants.h"

namespace stitch {
namespace {

constexpr double kCompareSeconds = 600;
/// An output this small says little about its own scale: a sum of signed values may come out near zero.
constexpr int64_t kTinyBytes = 64;

}  // namespace

class Reference::Run {
 public:
  Run(Reference& owner, Devices::Seat& seat)
      : owner_(owner), rules_(owner.rules_), options_(owner.machine_.options()), seat_(seat) {}

  Baseline complete(bool with_signs) {
    std::vector<Draw> draws = work_on_host(with_signs);
    seat_.lease();
    return work_on_device(std::move(draws));
  }

  /// Whether it was at a signed draw when it failed.
  bool at_signed_draw() const { return at_signed_draw_; }

 private:
  /// All that needs no lease, unless the task itself touches the GPU.
  std::vector<Draw> work_on_host(bool with_signs) {
    Machine& machine = owner_.machine_;
    owner_.process_ = std::make_unique<Process>(
        machine.python(), machine.launch("reference", seat_.gpu().name, options_.run_timeout_s));
    call("load_task", rules_.load_task(owner_.source_));
    const int64_t bytes = call("estimate_inputs", {{"source", owner_.source_}});
    if (bytes >> 20U > options_.memory_mb) throw too_large();
    std::vector<Draw> draws(rules_.signed_draws.size());
    // Outputs are guessed to be as large as inputs. Those that hold a GPU cannot wait: others wait for them.
    const int64_t estimate = 2 * std::ssize(draws) * std::max<int64_t>(bytes, 0);
    if (seat_.holds_gpu()) {
      owner_.memory_bytes_ += estimate;
    } else {
      owner_.admit_(owner_.memory_bytes_, estimate);
    }
    call("construct");
    const Json seeds = call("draw_seeds", {{"seed", rules_.input_seed}, {"count", draws.size()}});
    for (size_t i = 0; i < draws.size(); ++i) {
      draws[i].seed = seeds.at(i);
      draws[i].is_signed = rules_.signed_draws[i] && with_signs;
      if (!rules_.draws_on_device(bytes)) draw_inputs(draws[i], false);
    }
    return draws;
  }

  Baseline work_on_device(std::vector<Draw> draws) {
    Baseline baseline;
    begin_step(false);
    const int64_t parameter_bytes = call("place");
    for (Draw& draw : draws) {
      if (draw.packed.is_null()) draw_inputs(draw, true);
      if (run_on(draw)) baseline.draws.push_back(std::move(draw));
    }
    begin_step(false);
    const Draw& last = baseline.draws.back();
    baseline.moved_bytes = last.inputs.size() + parameter_bytes + total_bytes(last.results.outputs);
    baseline.timing =
        take_timing(rules_, [this](const std::string& name, const Json& given) { return call(name, given); });
    seat_.count_forward_calls(baseline.timing.ms * rules_.forward_calls(baseline.timing.calls));
    baseline.trace = call("trace").get<Trace>();
    baseline.gpu_peak_bytes = call("retire");
    owner_.memory_bytes_ = input_bytes_ + owner_.process_->memory_bytes();
    return baseline;
  }

  void draw_inputs(Draw& draw, bool on_device) {
    begin_step(draw.is_signed);
    draw.packed = call("draw", {{"seed", draw.seed}, {"signed", draw.is_signed}, {"on_device", on_device}});
    draw.inputs = MemoryFile::of_size(total_bytes(draw.packed.at("tensors")));
    input_bytes_ += draw.inputs.size();
    if (input_bytes_ >> 20U > options_.memory_mb) throw too_large();
    owner_.memory_bytes_ = std::max(owner_.memory_bytes_.load(), input_bytes_);
    call("store_inputs", Json::object(), draw.inputs.fd());
    draw.inputs.freeze();
  }

  /// Returns whether the draw is of use.
  bool run_on(Draw& draw) {
    begin_step(draw.is_signed);
    call("load_inputs", {{"packed", draw.packed}}, draw.inputs.fd());
    draw.call = {{"seed", rules_.strict ? rules_.weight_seed : draw.seed},
                 {"generators", Json::array()},
                 {"watch_inputs", rules_.strict}};
    draw.results = call("call", draw.call);
    if (draw.results.outputs.empty()) throw Failure{Status::bad_task, "Its forward returns no tensor."};
    const Json kept = call("keep_expected", {{"summaries", rules_.strict}});
    draw.index = kept.at("index");
    // KernelBench does not seed again between the two models, so their dropout masks differ.
    if (!rules_.strict) draw.call["generators"] = kept.at("generators");
    for (const auto& [name, summary] : kept.at("summaries").items()) {
      if (draw.is_signed && summary.at("finite") != true) return false;
      draw.scales[name] = summary.at("scale");
    }
    return true;
  }

  /// Each step has the whole time limit, since drawing gigabytes on the host is slow.
  void begin_step(bool is_signed) {
    owner_.process_->allow_seconds(options_.run_timeout_s);
    at_signed_draw_ = is_signed;
  }

  Json call(const std::string& operation, const Json& arguments = Json::object(), int file = -1) {
    Process& process = *owner_.process_;
    Json message = process.exchange(Process::request(operation, arguments), file);
    while (message.contains("need")) {
      seat_.lease();
      message = process.exchange(Json::object());
    }
    return Process::result_of(message);
  }

  static Failure too_large() { return {Status::bad_task, "Its inputs exceed sandbox.memory_mb."}; }

  Reference& owner_;
  const Rules& rules_;
  const SandboxOptions& options_;
  Devices::Seat& seat_;
  bool at_signed_draw_ = false;
  int64_t input_bytes_ = 0;
};

Reference::Reference(Machine& machine, std::string source, Rules rules, Admission admit)
    : machine_(machine), source_(std::move(source)), rules_(std::move(rules)), admit_(std::move(admit)) {}

const Baseline& Reference::baseline(Devices::Seat& seat) {
  if (!prepared_) {
    const std::lock_guard lock(mutex_);
    if (!prepared_) prepare(seat);
    prepared_ = true;
  }
  if (fault_) throw Failure(*fault_);
  return baseline_;
}

void Reference::prepare(Devices::Seat& seat) {
  const auto give_up_all = [&] {
    process_.reset();
    memory_bytes_ = 0;
    seat.release();
  };
  Patience patience;
  for (bool with_signs = true;;) {
    Run run(*this, seat);
    try {
      baseline_ = run.complete(with_signs);
      return;
    } catch (const Failure& failure) {
      give_up_all();
      if (failure.shortage != Shortage::none) {
        patience.wait(failure.feedback);
      } else if (run.at_signed_draw()) {
        with_signs = false;  // The task may refuse them. On a GPU that can spoil the context.
      } else {
        fault_ = {Status::bad_task, "The task fails on its own. " + failure.feedback};
        return;
      }
    } catch (const std::exception&) {
      give_up_all();
      throw;
    }
  }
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

}  // namespace stitch
