#include "agents/profile.h"

#include <array>

#include "common/text.h"

namespace stitch {
namespace {

/// Below this share of the roofline, neither rate is what holds a program back.
constexpr double kBoundShare = 0.3;

std::string ms(double value) { return fixed(value, 3) + " ms"; }

std::string list_of(const NamedValues& times) {
  std::string text;
  for (const auto& [name, time] : times) text += cat("\n- ", name, ": ", ms(time));
  return text;
}

std::string system_level(const Evidence& evidence) {
  std::string text = cat("System level: a call takes ", ms(evidence.candidate_ms.value()),
                         ", and the reference's ", ms(evidence.reference_ms.value()), ".");
  if (evidence.kernels) {
    text += cat(" It has ", evidence.kernel_launches.value(), " launches, ", evidence.copies.value(),
                " copies and ", evidence.synchronisations.value(),
                " synchronisations, and leaves the GPU idle for ", ms(evidence.gap_ms.value()),
                ". Its longest kernels:");
    for (const KernelTime& kernel : *evidence.kernels)
      text += cat("\n- ", kernel.name, kernel.own ? " (its own)" : " (PyTorch's)", ": ", ms(kernel.ms));
  } else if (evidence.library_ms && !evidence.library_ms->empty()) {
    text += " PyTorch still runs:" + list_of(*evidence.library_ms);
  }
  if (evidence.nsys && evidence.nsys->host_calls) {
    text += "\nBy nsys, the host spends longest in:";
    for (const HostCall& call : *evidence.nsys->host_calls)
      text += cat("\n- ", call.name, ", ", call.calls, " times: ", ms(call.ms));
  }
  return text;
}

std::string from_counters(const ProfilerReport& ncu) {
  constexpr std::array<std::pair<const char*, const char*>, 7> kShares{
      {{"compute_percent", "compute"},
       {"memory_percent", "the busiest part of memory"},
       {"dram_percent", "DRAM"},
       {"l2_percent", "L2"},
       {"l1_percent", "L1 and shared memory"},
       {"tensor_percent", "tensor pipes"},  // Not the words that would call up the note on tensor cores.
       {"occupancy_percent", "occupancy"}}};
  std::vector<std::string> shares;
  for (const auto& [key, name] : kShares) {
    if (const auto share = ncu.counters.find(key)) shares.push_back(cat(name, " ", fixed(*share, 0), "%"));
  }
  return cat("Kernel level, from ncu's counters: ", ncu.kernel.value(), " is ", ncu.bound.value(),
             "-bound. A launch takes ", ms(ncu.ms.value()), ", with ",
             ncu.counters.find("registers").value_or(0), " registers a thread and ",
             ncu.counters.find("waves").value_or(0), " waves of blocks. Of the peak: ", join(shares, ", "),
             ".");
}

std::string from_roofline(const Evidence& evidence) {
  const double share = evidence.floor_ms.value() / evidence.candidate_ms.value();
  const char* bound = share < kBoundShare                ? "latency"
                      : evidence.floor_bound == "memory" ? "memory"
                                                         : "compute";
  const auto rate = [](std::optional<double> own, std::optional<double> device) {
    return cat(fixed(own.value(), 1), " of ", fixed(device.value(), 1));
  };
  const std::string text =
      cat("Kernel level, as a roofline estimate for the whole call and not from hardware counters: ", bound,
          "-bound.");
  return !evidence.gb_per_s
             ? text
             : cat(text, " It reaches ", rate(evidence.gb_per_s, evidence.device_gb_per_s), " GB/s and ",
                   rate(evidence.gflop_per_s, evidence.device_gflop_per_s), " GFLOP/s.");
}

std::string kernel_level(const Evidence& evidence) {
  if (evidence.ncu && evidence.ncu->bound) return from_counters(*evidence.ncu);
  const std::string estimate = evidence.floor_ms ? from_roofline(evidence) : "";
  return estimate +
         (evidence.ncu && evidence.ncu->problem ? " ncu gave none: " + *evidence.ncu->problem : "");
}

}  // namespace

std::string reference_profile(const Verdict& verdict) {
  if (!verdict.evidence.reference_operator_ms) return "No profile could be taken.";
  return cat("A call takes ", ms(verdict.evidence.reference_ms.value()),
             ". Its longest operators, each timed alone:", list_of(*verdict.evidence.reference_operator_ms));
}

std::string program_profile(const Verdict& verdict) {
  if (!verdict.evidence.candidate_ms) return "";
  return system_level(verdict.evidence) + "\n\n" + kernel_level(verdict.evidence);
}

}  // namespace stitch
