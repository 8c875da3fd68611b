#pragma once

#include <string_view>

namespace stitch {

/// A method of a contained process.
struct Operation {
  std::string_view name;
  bool launches = true;  ///< Whether a GPU's kernels may take much of its time.
  bool operator==(const Operation&) const = default;
};

/// All that the worker asks of the runner, with arguments and results. python/stitch/runner/operations.py is
/// the other side.
namespace op {

// Of both the reference and the candidate: runner.py.
constexpr Operation kLoadTask{
    "load_task", false};  ///< source, seed, device, training, float32, precision -> the precision
constexpr Operation kConstruct{"construct", false};
constexpr Operation kPlace{"place", false};             ///< -> the bytes of the parameters
constexpr Operation kLoadInputs{"load_inputs", false};  ///< file, packed
constexpr Operation kCall{"call"};                   ///< seed, generators, variation, sample -> CallResults
constexpr Operation kWarmUp{"warm_up"};              ///< autograd, calls
constexpr Operation kTime{"time"};                   ///< autograd, calls -> milliseconds
constexpr Operation kTimeLaunches{"time_launches"};  ///< count -> the host's milliseconds
constexpr Operation kGpuUse{"gpu_use", false};       ///< -> its peak, and how often it was refused memory
constexpr Operation kTimedCall{"timed_call"};        ///< clock, variation -> milliseconds on a GPU
constexpr Operation kSampleOutput{
    "sample_output"};                 ///< clock, sample -> CallResults, with a watched call's Census
constexpr Operation kTrace{"trace"};  ///< variation, sample -> CallResults, with a Trace
constexpr Operation kConstructSecretly{"construct_secretly", false};  ///< a candidate's: gains -> Weights

// Of the reference: reference.py.
constexpr Operation kDrawSeeds{"draw_seeds", false};     ///< seed, count -> seeds
constexpr Operation kEstimateInputs{"estimate_inputs"};  ///< source -> bytes
constexpr Operation kDraw{"draw", false};  ///< seed, on_device, varied -> how the inputs are packed
constexpr Operation kStoreTensors{"store_tensors", false};  ///< file
constexpr Operation kKeepExpected{"keep_expected"};  ///< summaries, on_host -> the index of what it keeps
constexpr Operation kHasDrawn{"has_drawn"};          ///< seed -> whether forward drew random numbers
constexpr Operation kMeasureRounding{
    "measure_rounding"};  ///< variation, scales, cap -> errors against float64
constexpr Operation kMeasureAllowance{
    "measure_allowance"};  ///< variation, scales, cap, operand_error, biased -> errors
constexpr Operation kScaleWeights{
    "scale_weights"};  ///< variation, product, offset, shift, other_gain, signs, negated -> gains and Weights
constexpr Operation kPrepareTiming{"prepare_timing"};
constexpr Operation kUseAutocast{"use_autocast"};  ///< dtype
constexpr Operation kCompileModel{"compile_model"};
constexpr Operation kRetire{"retire"};    ///< -> the most bytes that it held on the GPU
constexpr Operation kCompare{"compare"};  ///< file, index, rules, start -> Differences

// Of a reference on a GPU: referee.py.
constexpr Operation kLoadWeights{"load_weights", false};  ///< file, layouts
constexpr Operation kStandBy{"stand_by"};
constexpr Operation kTimeCopies{"time_copies"};          ///< size, copies -> milliseconds
constexpr Operation kCompareLent{"compare_lent"};        ///< link, call, rules, frugal -> Differences
constexpr Operation kTimeLink{"time_link"};              ///< -> bytes a second, down and up
constexpr Operation kBurstOverhead{"burst_overhead"};    ///< variation, count, outputs, kind -> milliseconds
constexpr Operation kTimeBurst{"time_burst"};            ///< link, calls, kind -> time, CallResults
constexpr Operation kVariationBytes{"variation_bytes"};  ///< variation -> bytes
constexpr Operation kExpectInBurst{"expect_in_burst"};   ///< variation, sample, kind -> CallResults, places
constexpr Operation kHoldInputs{"hold_inputs", false};   ///< file, packed
constexpr Operation kTimeExpectedCall{
    "time_expected_call"};  ///< link, variation, expected, varies -> as kTimeBurst

// Of the candidate: candidate.py.
constexpr Operation kPretendGpu{"pretend_gpu"};
constexpr Operation kWatchedCall{"watched_call"};                 ///< as kTimedCall
constexpr Operation kWatchOperators{"watch_operators"};           ///< library
constexpr Operation kLoadProgram{"load_program"};                 ///< files, entry, task_names
constexpr Operation kConstructPaired{"construct_paired", false};  ///< file, layouts, pairs
constexpr Operation kSpoiledCall{
    "spoiled_call"};  ///< variation, sample -> CallResults, with its own code's work spoiled
constexpr Operation kProfile{"profile"};         ///< variation, sample -> CallResults, with an Activity
constexpr Operation kMarkedCall{"marked_call"};  ///< mark
constexpr Operation kLeave{"leave"};
constexpr Operation kReplacedFunctions{"replaced_functions", false};  ///< -> names
constexpr Operation kOpenWindow{"open_window"};                       ///< file
constexpr Operation kFillWindow{"fill_window"};                       ///< start
constexpr Operation kLendResults{"lend_results"};                     ///< link, frugal
constexpr Operation kPrepareBursts{"prepare_bursts"};                 ///< variation, count, kind, frugal
constexpr Operation kPlayBurst{"play_burst"};                         ///< link
constexpr Operation kReloadInputs{"reload_inputs"};                   ///< file, packed, variation
constexpr Operation kPrepareProfile{"prepare_profile", false};

// Of the compiler: compiler.py.
constexpr Operation kWrite{"write"};  ///< directory, files
constexpr Operation kGiveWay{"give_way"};
constexpr Operation kOfferHeader{"offer_header"};  ///< precompiled -> its folder
constexpr Operation kRun{"run"};                   ///< commands -> their outcomes
constexpr Operation kBecome{"become"};             ///< command -> what that prints
constexpr Operation kStore{"store"};               ///< file, name

// Of a probe: probe.py.
constexpr Operation kTimeCopy{"time_copy"};              ///< device, size, copies -> times
constexpr Operation kTimeProduct{"time_product"};        ///< device, side -> times
constexpr Operation kGpuMemory{"gpu_memory"};            ///< -> free and total bytes
constexpr Operation kLeadSwitches{"lead_switches"};      ///< link -> milliseconds
constexpr Operation kFollowSwitches{"follow_switches"};  ///< link
constexpr Operation kListedTexts{"listed_texts"};        ///< source, name -> texts

// Of a profiler: profiler.py.
constexpr Operation kRecord{"record"};  ///< program, options, report
constexpr Operation kTable{"table"};    ///< program, options, report -> rows

}  // namespace op

}  // namespace stitch
