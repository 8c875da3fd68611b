#include "sandbox/check/reference.h"

#include "common/error.h"
#include "sandbox/check/comparison.h"
#include "sandbox/check/profile.h"
#include "sandbox/jail/task_paths.h"
#include "sandbox/measure/free_memory.h"

namespace stitch {
namespace {

constexpr double kCompareSeconds = 600;

}  // namespace

Reference::Reference(Machine& machine, std::string source, Rules rules, ReferenceRun::Admission admit)
    : machine_(machine), source_(std::move(source)), rules_(std::move(rules)), admit_(std::move(admit)) {}

const Baseline& Reference::baseline(Devices::Reservation& reservation) {
  if (!prepared_) {
    const std::lock_guard lock(mutex_);
    if (!prepared_) prepare(reservation);
    prepared_ = true;
  }
  if (fault_) throw Failure(*fault_);
  return baseline_;
}

void Reference::prepare(Devices::Reservation& reservation) {
  const auto give_up_all = [&] {
    process_.reset();
    memory_bytes_ = 0;
    reservation.release();
  };
  MemoryBackoff backoff;
  size_t weight_scheme = rules_.negation ? rules_.negation->weight_scheme : 0;
  bool signs = !rules_.negation || rules_.negation->signs;
  for (std::set<size_t> refused;;) {
    process_ = std::make_unique<Process>(
        machine_.python(), launch_for_task(machine_, "reference", reservation.gpu().name, source_));
    const auto run = rules_.profile->reference_run({machine_, source_, rules_, number_, admit_, memory_bytes_,
                                                    *process_, reservation, refused, weight_scheme, signs});
    try {
      baseline_ = run->complete();
      if (baseline_.has_referee) reservation.booking().resident().process = std::move(process_);
      reservation.release();
      reservation.forget_disturbances();
      return;
    } catch (const Disturbed&) {
      give_up_all();
    } catch (const Failure& failure) {
      give_up_all();
      if (failure.shortage != Shortage::none) {
        backoff.wait(failure.feedback);
      } else if (run->has_signs() && !rules_.negation && (run->variation() == 0 || !failure.cause.empty())) {
        signs = false;
      } else if ((failure.cause == "constant" || failure.cause == "unstable") && run->next_weight_scheme()) {
        weight_scheme = run->next_weight_scheme().value();
      } else if (run->variation() > 0) {
        refused.insert(run->variation());  // On a GPU, a task that refuses inputs can spoil the context.
      } else {
        if (failure.cause.empty()) require_working_gpu(machine_, reservation, failure);
        const char* lead = failure.cause.empty() ? "The task fails on its own. " : "The task is at fault. ";
        fault_ = {.status = Status::bad_task, .feedback = lead + failure.feedback, .cause = failure.cause};
        // That may be the machine's load. Until then, the rest of its group need not wait as long again.
        if (const std::chrono::duration<double> limit(machine_.options().run_timeout_s);
            failure.status == Status::timeout)
          good_until_ =
              std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::milliseconds>(limit);
        return;
      }
    } catch (const std::exception&) {
      give_up_all();
      throw;
    }
  }
}

void Reference::compare(const Draw& draw, const std::vector<Layout>& layouts, const MemoryFile& window,
                        const std::function<void(int64_t start)>& fill) {
  Comparison comparison(rules_, draw, layouts);
  for (int64_t start = 0; start < total_bytes(layouts); start += window.size()) {
    fill(start);
    comparison.add(measure({{"index", draw.index}, {"rules", comparison.rules()}, {"start", start}}, window));
  }
}

Json Reference::measure(const Json& arguments, const MemoryFile& window) {
  const std::lock_guard lock(mutex_);
  if (broken()) throw Error("the reference process was lost");
  try {
    process_->allow_seconds(kCompareSeconds);
    return process_->call(op::kCompare, arguments, window.fd());
  } catch (const Failure& failure) {
    good_until_ = std::chrono::steady_clock::now();
    throw Error("the reference process was lost: ", failure.feedback);
  } catch (const Error&) {
    good_until_ = std::chrono::steady_clock::now();
    throw;
  }
}

}  // namespace stitch
