// Tasks whose inputs and outputs are not plain tensors of float32.

#include "sandbox/scoring.h"

namespace stitch {
namespace {

using enum Status;

class DataTypes : public OnTarget {
 protected:
  static Verdict score(const std::string& task, const std::string& candidate, const std::string& argument) {
    return sandbox().evaluate(job_of(task, candidate, argument));
  }
  static Verdict formula(const std::string& task, const std::string& forward) {
    return score(task, "formula", forward);
  }
};
ON_BOTH_TARGETS(DataTypes);

TEST_P(DataTypes, InputsAndOutputsMayBeFloat8) {
  EXPECT_THAT(score("from_float8", "from_float8", "negative ? -v : v as float32"), Is(correct));
  EXPECT_THAT(score("to_float8", "from_float8", "negative ? -v : v as float8_e4m3fn"), Is(correct));
  EXPECT_THAT(score("from_float8", "from_float8", "v as float32"), Is(wrong));
}

TEST_P(DataTypes, InputsAndOutputsMayBeUnsigned) {
  const auto adding = [](const std::string& codes) {
    return formula("unsigned", cat("x, codes: ((relu(x) * 1024).int() + ", codes, ").view(torch.uint32)"));
  };
  EXPECT_THAT(adding("codes.view(torch.int32)"), Is(correct));
  EXPECT_THAT(adding("first(codes.view(torch.int32).clone())"), Is(wrong));
}

TEST_P(DataTypes, AnOutputMayBeALongListOfWhatItsKernelWrote) {
  EXPECT_THAT(formula("long_list", "x: relu(x).tolist()"), Is(correct));
}

TEST_P(DataTypes, AnOutputMayChangeItsShapeOrBeANumber) {
  const auto selection = [](const std::string& values) {
    return formula("selection", cat("x: ((y := relu(x)), ", values, ", (y > 2).nonzero())[1:]"));
  };
  EXPECT_THAT(selection("y[y > 0.5]"), Is(correct));
  EXPECT_THAT(selection("first(y.new_empty(y.numel()))[: len(z := y[y > 0.5])].copy_(z)"), Is(correct));
  EXPECT_THAT(selection("y[y > 0.6]"), Is(wrong, "shape"));
  EXPECT_THAT(formula("host_number", "x: relu(x).mean().item()"), Is(correct));
}

TEST_P(DataTypes, EachHalfTypeHasItsTolerance) {
  const auto off_by = [](const char* first, const char* second) {
    return formula("half_types", cat("x: (relu(x * ", first, ").half(), relu(x * ", second, ").bfloat16())"));
  };
  EXPECT_THAT(off_by("1.005", "1.025"), Is(correct));
  EXPECT_THAT(off_by("1.025", "1"), Is(wrong, "output[0]"));
  EXPECT_THAT(off_by("1", "1.1"), Is(wrong, "output[1]"));
}

TEST_P(DataTypes, AQuantiserMayRoundOnlyItsTiesTheOtherWay) {
  EXPECT_THAT(score("quantiser", "quantiser", "v / (m / 127)"), Is(correct));
  EXPECT_THAT(score("quantiser", "quantiser", "v * (127 / m)"), Is(correct));
  EXPECT_THAT(score("quantiser", "quantiser", "v * (127 / m) + 0.004f"), Is(wrong));
}

TEST_P(DataTypes, TasksOnIntegersAreSoundAndExact) {
  EXPECT_THAT(score("histogram", "histogram", "counts"), Is(correct));
  EXPECT_THAT(score("histogram", "histogram", "skips"), Is(wrong));
  EXPECT_THAT(score("sort", "histogram", "sorts"), Is(correct));
}

TEST_P(DataTypes, IntegersAreDrawnAfreshAndKeepTheirSum) {
  EXPECT_THAT(formula("routing", "x, ids: relu(x) * ids.bincount(minlength=256)"), Is(correct));
  EXPECT_THAT(formula("routing", "x, ids: relu(x) * first(ids.bincount(minlength=256))"), Is(wrong));
  EXPECT_THAT(formula("sizes", "x, sizes: relu(x) * torch.repeat_interleave(sizes)"), Is(correct));
}

TEST_P(DataTypes, TensorsInsideAnObjectAreChecked) {
  EXPECT_THAT(formula("with_object", "x: (relu(x), Extra(x @ x.t()))"), Is(correct));
  EXPECT_THAT(formula("with_object", "x: (relu(x), Extra(None))"), Is(wrong));
  EXPECT_THAT(formula("with_object", "x: (relu(x), Extra(x.new_zeros(512, 512)))"), Is(wrong));
  EXPECT_THAT(formula("in_object", "x: Extra(relu(x))"), Is(correct));
}

TEST_P(DataTypes, InputsKeepTheirStrides) {
  EXPECT_THAT(score("gapped", "strided", "x.stride(0)"), Is(correct));
  EXPECT_THAT(score("gapped", "strided", "256"), Is(wrong));
  EXPECT_THAT(score("broadcast", "strided", "x.stride(0)"), Is(correct));
}

TEST_P(DataTypes, EachInfinityMustBeInItsPlace) {
  const auto masked = [](const char* diagonal, const char* value) {
    return formula("masked",
                   cat("x: relu(x).masked_fill(torch.ones_like(x).triu(", diagonal, ") > 0, ", value, ")"));
  };
  EXPECT_THAT(masked("1", "-torch.inf"), Is(correct));
  EXPECT_THAT(masked("2", "-torch.inf"), Is(wrong, "infinity"));
  EXPECT_THAT(masked("1", "torch.inf"), Is(wrong, "infinity"));
  EXPECT_THAT(masked("1", "-3e38"), Is(wrong, "infinity"));
}

TEST_P(DataTypes, AnOutputMustBeOnTheReferencesDevice) {
  EXPECT_THAT(formula("relu", cuda() ? "x: relu(x).cpu()" : "x: relu(x).to('meta')"), Is(wrong, "device"));
}

}  // namespace
}  // namespace stitch
