#include "reward/service/service.h"

#include "support/support.h"

namespace stitch {
namespace {

TEST(Service, ItsSeedLastsForAGroupAndChangesWithinARun) {
  const Random seeds(7);
  EXPECT_EQ(default_seed(seeds, 10), default_seed(seeds, 70));
  EXPECT_NE(default_seed(seeds, 10), default_seed(seeds, 610));
  EXPECT_NE(default_seed(seeds, 10), default_seed(Random(8), 10));
}

}  // namespace
}  // namespace stitch
