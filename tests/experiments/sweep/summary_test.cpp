#include "experiments/sweep/summary.h"

#include "support/support.h"

namespace stitch {
namespace {

TEST(SweepSummary, ASweptEntryOfATableHasAColumnOfItsOwn) {
  const TempDir dir;
  write_file(dir / "sweep.yaml",
             "dir: out\ngrid: {reward.term_weights.a: [3, 4], reward.term_weights.b: [5]}");
  const Sweep sweep = load_sweep(dir / "sweep.yaml", {});
  EXPECT_THAT(split(summary_csv(sweep, std::vector<Outcome>(2)), '\n'),
              testing::IsSupersetOf(
                  {testing::HasSubstr(",reward.term_weights.a,reward.term_weights.b,status,"),
                   testing::HasSubstr(",3,5,unfinished,"), testing::HasSubstr(",4,5,unfinished,")}));
}

}  // namespace
}  // namespace stitch
