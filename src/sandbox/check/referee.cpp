#include "sandbox/check/referee.h"

#include "common/error.h"
#include "sandbox/check/calibration.h"
#include "sandbox/check/comparison.h"
#include "sandbox/feedback.h"
#include "sandbox/jail/task_paths.h"

namespace stitch {
namespace {

constexpr double kOperationSeconds = 600;

/// Throws what the failure of a referee's process means for the job.
[[noreturn]] void pass_on(const Failure& failure, bool saw_shortage) {
  // Only a candidate keeps it waiting that long.
  if (failure.status == Status::timeout) throw Failure{Status::timeout, failure.feedback};
  if (failure.shortage != Shortage::device && !saw_shortage)
    throw Error("the reference process was lost: ", failure.feedback);
  throw Failure{Status::runtime_error, "The GPU ran out of memory while its output was checked.",
                Shortage::device};
}

/// Does a referee's `work`. If that loses the process, `drop` is called before the exception.
template <typename Work, typename Drop>
auto guarded_work(Devices::Reservation& reservation, const Work& work, const Drop& drop) {
  const auto note_loss = [&] {
    const bool saw_shortage = reservation.booking().saw_shortage();
    drop();
    return saw_shortage;
  };
  try {
    return work();
  } catch (const Raised& raised) {
    if (raised.type == "ForgeryError") throw tampering();
    pass_on(raised, note_loss());
  } catch (const Failure& failure) {
    pass_on(failure, note_loss());
  }
}

/// An operation of a process whose job holds the GPU already.
Json call_on_gpu(Process& process, Operation operation, const Json& arguments = Json::object(),
                 int file = -1) {
  process.allow_seconds(kOperationSeconds);
  return process.call(operation, arguments, file,
                      [&](const Json& /*device*/) { return process.exchange(Json::object()); });
}

std::optional<BurstTime> checked_burst(const Baseline& baseline, const std::function<Json(int link)>& lead,
                                       const Link::Side& play) {
  Json burst;
  Link().run([&](int link) { burst = lead(link); }, play);
  if (burst.is_null()) return std::nullopt;
  for (const Json& call : burst.at("calls")) {
    const CallResults expected = call.at("expected");
    Json actual = call.at("expected");
    actual["sample"] = Json::parse(call.at("sample").get<std::string>());
    check_later_call(expected, actual, mixed_tolerances(baseline.draws, expected));
  }
  return BurstTime{burst.at("ms"), burst.at("copied")};
}

}  // namespace

template <typename Work>
auto Referee::guarded(const Work& work) {
  return guarded_work(reservation_, work, [this] {
    const std::lock_guard lock(resident_.mutex);
    resident_.process.reset();
  });
}

Referee::Referee(Machine& machine, const Reference& reference, const Baseline& baseline,
                 Devices::Reservation& reservation)
    : machine_(machine),
      reference_(reference),
      baseline_(baseline),
      reservation_(reservation),
      resident_(reservation.booking().resident()) {}

void Referee::compare(const Draw& draw, const std::vector<Layout>& layouts, const Link::Side& lend) {
  const Link link;
  lend(link.followers());
  Comparison comparison(reference_.rules(), draw, layouts);
  Json call = draw.call;
  call["sample"] = nullptr;
  const Json arguments{{"call", call}, {"rules", comparison.rules()}, {"frugal", !reservation_.shares_gpu()}};
  const std::lock_guard lock(resident_.mutex);
  comparison.add(guarded([&] { return process().call(op::kCompareLent, arguments, link.leaders()); }));
}

std::optional<BurstTime> Referee::time_burst(int calls, const Link::Side& play) {
  Json arguments{{"calls", Json::array()}, {"kind", baseline_.bursts.kind}};
  for (int i = 0; i < calls; ++i) arguments["calls"].push_back(secret_call(baseline_.timed.kind));
  const std::lock_guard lock(resident_.mutex);
  const auto lead = [&](int link) {
    return guarded([&] { return process().call(op::kTimeBurst, arguments, link); });
  };
  return checked_burst(baseline_, lead, play);
}

void Referee::in_turn(const Process* candidate, const std::function<void()>& measure) {
  const auto witness = [this]() -> Process& { return process(); };
  const GpuTurn turn = guarded([&] { return GpuTurn(machine_, reservation_, witness, candidate); });
  measure();
  guarded([&] { turn.confirm(); });
}

Process& Referee::process() {
  if (!resident_.process) {
    auto process = std::make_unique<Process>(
        machine_.python(),
        launch_for_task(machine_, "reference", reservation_.gpu().name, reference_.source()));
    reservation_.schedule(*process);
    const StoredInputs& inputs = *baseline_.draws.front().inputs;
    call_on_gpu(*process, op::kLoadTask, reference_.rules().load_task(reference_.source()));
    call_on_gpu(*process, op::kConstructSecretly);
    call_on_gpu(*process, op::kPlace);
    call_on_gpu(*process, op::kLoadWeights, {{"layouts", baseline_.weight_layouts()}},
                baseline_.weight_values.fd());
    call_on_gpu(*process, op::kLoadInputs, {{"packed", inputs.packed}}, inputs.file.fd());
    resident_.process = std::move(process);
  }
  resident_.process->allow_seconds(kOperationSeconds);
  return *resident_.process;
}

LightReferee::LightReferee(Machine& machine, const Baseline& baseline, Devices::Reservation& reservation)
    : baseline_(baseline),
      reservation_(reservation),
      process_(machine.python(), machine.launch("reference", reservation.gpu().name, kOperationSeconds)) {
  reservation_.schedule(process_);
  const StoredInputs& inputs = *baseline_.draws.front().inputs;
  call(op::kHoldInputs, {{"packed", inputs.packed}}, inputs.file.fd());
}

std::optional<BurstTime> LightReferee::time_burst(const Link::Side& play) {
  const Json& arguments = baseline_.bursts.expected_calls.at(bursts_++);
  return checked_burst(
      baseline_, [&](int link) { return call(op::kTimeExpectedCall, arguments, link); }, play);
}

Json LightReferee::call(Operation operation, const Json& arguments, int file) {
  return guarded_work(
      reservation_, [&] { return call_on_gpu(process_, operation, arguments, file); }, [] {});
}

}  // namespace stitch
