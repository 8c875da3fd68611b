#include "sandbox/check/referee.h"

#include "common/error.h"
#include "sandbox/check/calibration.h"
#include "sandbox/check/comparison.h"
#include "sandbox/feedback.h"
#include "sandbox/jail/task_paths.h"

namespace stitch {
namespace {

constexpr double kOperationSeconds = 600;

}  // namespace

template <typename Work>
auto Referee::guarded(const Work& work) {
  try {
    return work();
  } catch (const Raised& raised) {
    if (raised.type == "ForgeryError") throw tampering();
    give_up(raised);
  } catch (const Failure& failure) {
    give_up(failure);
  }
}

void Referee::give_up(const Failure& failure) {
  const bool is_short = failure.shortage == Shortage::device || reservation_.booking().saw_shortage();
  const std::lock_guard lock(resident_.mutex);
  resident_.process.reset();
  // Only a candidate keeps it waiting that long.
  if (failure.status == Status::timeout) throw Failure{Status::timeout, failure.feedback};
  if (!is_short) throw Error("the reference process was lost: ", failure.feedback);
  throw Failure{Status::runtime_error, "The GPU ran out of memory while its output was checked.",
                Shortage::device};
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
  const auto [varies, waits] = baseline_.bursts.kind;
  Json arguments{{"calls", Json::array()}, {"varies", varies}, {"waits", waits}};
  for (int i = 0; i < calls; ++i) arguments["calls"].push_back(secret_call(baseline_.timed.kind));
  const std::lock_guard lock(resident_.mutex);
  Json burst;
  Link().run(
      [&](int link) { burst = guarded([&] { return process().call(op::kTimeBurst, arguments, link); }); },
      play);
  if (burst.is_null()) return std::nullopt;
  for (const Json& call : burst.at("calls")) {
    const CallResults expected = call.at("expected");
    check_later_call(expected, call.at("actual"), mixed_tolerances(baseline_.draws, expected));
  }
  return BurstTime{burst.at("ms"), burst.at("copied")};
}

void Referee::in_turn(const Process* candidate, const std::function<void()>& measure) {
  const auto witness = [this]() -> Process& { return process(); };
  const Turn turn = guarded([&] { return Turn(machine_, reservation_, witness, candidate); });
  measure();
  guarded([&] { turn.confirm(); });
}

Process& Referee::process() {
  if (!resident_.process) {
    auto process = std::make_unique<Process>(
        machine_.python(),
        launch_for_task(machine_, "reference", reservation_.gpu().name, reference_.source()));
    reservation_.schedule(*process);
    const auto call = [&](Operation operation, const Json& arguments = Json::object(), int file = -1) {
      process->allow_seconds(kOperationSeconds);
      process->call(operation, arguments, file,
                    [&](const Json& /*device*/) { return process->exchange(Json::object()); });
    };
    const StoredInputs& inputs = *baseline_.draws.front().inputs;
    call(op::kLoadTask, reference_.rules().load_task(reference_.source()));
    call(op::kConstructSecretly);
    call(op::kPlace);
    call(op::kLoadWeights, {{"layouts", baseline_.weight_layouts()}}, baseline_.weight_values.fd());
    call(op::kLoadInputs, {{"packed", inputs.packed}}, inputs.file.fd());
    resident_.process = std::move(process);
  }
  resident_.process->allow_seconds(kOperationSeconds);
  return *resident_.process;
}

}  // namespace stitch
