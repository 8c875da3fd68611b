#pragma once

// How far an output may be from the reference's, and which inputs are fair to check it on.

#include "sandbox/check/baseline.h"
#include "sandbox/failure.h"

namespace stitch {

bool is_precision(const std::string& name);
/// The fewest in which the library may multiply.
int bits_of(const std::string& precision);
/// The type in which the baseline runs what autocast would; empty for none.
std::string autocast_type(const std::string& precision);

/// The share of itself by which a product's operand may be off. Nothing where the floors alone decide.
std::optional<double> operand_error(const std::string& precision, const Trace& trace);

/// Errors beyond this are no rounding, but flips.
double largest_allowance(const std::string& precision);

/// KernelBench's.
Tolerances fixed_tolerances(const CallResults& results);

/// What the reference's results on one draw are like.
struct Calibration {
  /// How far the errors that an honest program may have move a tensor, measured as `error` is.
  struct Allowance {
    double bias = 0;     ///< The most, by their means.
    double largest = 0;  ///< And by their random rest,
    double typical = 0;  ///< which has this root mean square.
  };
  struct Tensor {
    Layout layout;
    double scale = 0;  ///< The root mean square.
    double mean = 0;   ///< Its size.
    double error = 0;  ///< The largest against float64, relative to an element's size plus the scale.
    int64_t flips =
        0;  ///< Elements that float64 or the allowed errors move by more than rounding, as at a threshold.
    std::optional<Allowance> allowance;
  };

  Calibration(const CallResults& results, const Json& summaries);
  std::map<std::string, double> scales() const;
  /// The greatest error that still counts as rounding.
  double largest_rounding() const;
  void add_rounding(const Json& measured);
  void add_allowance(const Json& biased, const Json& random);

  std::map<std::string, Tensor> tensors;
  bool finite = true;
  bool has_rounding = false;  ///< It was run in float64 too.
};

class Calibrator {
 public:
  /// `own` is of the task's own draw.
  Calibrator(std::string precision, const Trace& trace, Calibration own);

  bool is_worth_trying(const Variation& variation) const;
  /// Whether the reference stayed finite and stable on it.
  bool is_fair(const Variation& variation, const Calibration& calibration) const;
  /// Takes further results like those of the task's own draw.
  void note_typical(const std::vector<CallResults>& results);
  /// Takes the calibration of a usual variation. Errors that all elements share show only over several.
  void note_allowance(const Calibration& calibration);
  Tolerances tolerances(const Calibration& calibration) const;

 private:
  std::string precision_;
  bool has_products_;
  bool has_exponentials_;
  Calibration own_;
  std::map<std::string, double> typical_scales_;
  std::map<std::string, double> typical_allowances_;
};

/// For a result on inputs that mix the variations of these draws, at their own scale.
Tolerances mixed_tolerances(const std::vector<Draw>& draws, const CallResults& results);

/// A bad_task that runs.
Failure unsound(const std::string& cause, const std::string& reason);

/// Throws Failure, as a constant task, if a few elements of an output are so large that its tolerance would
/// let zeros pass for nearly all others.
void require_even_output(const Draw& draw);

/// Throws Failure, as bad_task, if the task differs from itself, is decided by rounding, or ignores its
/// inputs. `repeated` is the first draw's result with other random numbers. With `usual_only`, it must depend
/// on the usual variations.
void require_sound_task(const std::vector<Draw>& draws, const std::vector<Calibration>& calibrations,
                        const CallResults& repeated, bool usual_only);

}  // namespace stitch
