#pragma once

#include "config/section.h"

namespace stitch {

enum class TargetChoice { automatic, cuda, cpu };
enum class Profile { strict, kernelbench };
enum class Precision { automatic, fp32, tf32, bf16, fp16 };
enum class BaselineChoice { eager, compiled, best };
enum class Containment { automatic, namespaces, landlock, off };

struct SandboxOptions {
  Section section;
  TargetChoice target =
      section.as(kDecidesVerdicts)
          .choice<TargetChoice>("target", {"auto", "cuda", "cpu"},
                                "What candidates are built for; auto is cuda where there is a GPU.");
  Profile profile =
      section.as(kDecidesVerdicts)
          .choice<Profile>("profile", {"strict", "kernelbench"}, "The checks and the way of timing.");
  Precision precision = section.as(kDecidesVerdicts)
                            .choice<Precision>("precision", {"auto", "fp32", "tf32", "bf16", "fp16"},
                                               "Of products under strict, for both the tolerance and the "
                                               "baseline; auto is tf32 on a GPU, else fp32.");
  BaselineChoice baseline = section.as(kDecidesVerdicts)
                                .choice<BaselineChoice>("baseline", {"eager", "compile", "best"},
                                                        "What strict measures speedups against: eager "
                                                        "PyTorch, torch.compile, or the faster of the two.");
  std::vector<int64_t> devices =
      section.integers("devices", at_least(0), "The GPUs that score. Empty: all that are visible.");
  int64_t jobs =
      section.as(kByNode | kFreeOnResume)
          .integer("jobs", 0, at_least(0),
                   "Candidates in progress at once. 0: one a core, or up to six where they share GPUs.");
  int64_t gpu_queues = section.as(kByNode | kFreeOnResume)
                           .integer("gpu_queues", 0, at_least(0).up_to(32),
                                    "Hardware queues for a program's streams. With fewer, a program starts "
                                    "sooner, but its streams may wait for each other. 0: CUDA's default.");
  double build_timeout_s = section.as(kAcceptable | kDecidesVerdicts)
                               .number("build_timeout_s", 600, above(0), "Time for a candidate's builds.");
  double run_timeout_s = section.as(kAcceptable | kDecidesVerdicts)
                             .number("run_timeout_s", 120, above(0),
                                     "Time for a candidate to run, without its builds and its waits.");
  int64_t memory_mb =
      section.as(kAcceptable | kDecidesVerdicts)
          .integer("memory_mb", 65536, at_least(64), "Host memory for a candidate, and for its compiler.");
  int64_t shared_mb = section.as(kByNode | kFreeOnResume)
                          .integer("shared_mb", 0, at_least(0),
                                   "Host memory for the inputs and expected values that candidates share. 0: "
                                   "a quarter of the machine's.");
  std::string cache_dir =
      section.as(kByNode | kFreeOnResume)
          .path("cache_dir", "", "The build cache. Empty: stitch/ in the user's cache folder.");
  int64_t cache_mb = section.as(kByNode | kFreeOnResume)
                         .integer("cache_mb", 4096, at_least(1),
                                  "The build cache's size. What was used least recently is removed.");
  bool fast_builds = section.flag(
      "fast_builds", true, "Build with thin stand-ins for PyTorch's headers where they cover the source.");
  std::vector<std::string> include_dirs =
      section.as(kByNode | kFreeOnResume)
          .paths("include_dirs",
                 "Folders of header libraries, such as CUTLASS, that candidates may include.");
  double recheck_share =
      section.number("recheck_share", 0.01, at_least(0).up_to(1),
                     "The share of fast builds that is repeated with the real headers in the background.");
  std::vector<std::string> readable = section.as(kByNode | kFreeOnResume)
                                          .paths("readable",
                                                 "The folders within which a task may name paths, in its "
                                                 "READS, that it and its candidates read.");
  Containment containment = section.as(kByNode | kFreeOnResume)
                                .choice<Containment>("containment", {"auto", "namespaces", "landlock", "off"},
                                                     "What keeps candidates from files and network; auto is "
                                                     "each of the two that the machine allows.");
};

}  // namespace stitch
