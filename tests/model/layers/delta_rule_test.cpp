#include "model/layers/delta_rule.h"

#include "support/models.h"

namespace stitch {
namespace {

class DeltaRule : public OnEachDevice {};
STITCH_ON_EACH_DEVICE(DeltaRule);

TEST_P(DeltaRule, ChunksGiveWhatStepsGiveAndAStepTouchesOnlyItsOwnStates) {
  at::manual_seed(0);
  const at::Device device(GetParam());
  const auto random = [&](at::IntArrayRef shape) { return at::randn(shape).to(device); };
  constexpr int64_t kHeads = 3;
  const std::vector<int64_t> counts{1, 130, 64, 65};
  for (const auto& [key_dim, value_dim] : {std::pair<int64_t, int64_t>{128, 128}, {16, 8}, {24, 40}}) {
    SCOPED_TRACE(key_dim);
    const at::Tensor keys = random({260, kHeads, key_dim});
    // One head forgets at once, and one never does.
    const DeltaInputs all{random(keys.sizes()), keys / keys.norm(2, -1, true),
                          random({260, kHeads, value_dim}), random({260, kHeads}).sigmoid(),
                          -random({260, kHeads}).abs() * at::tensor({0.0F, 0.05F, 50.0F}).to(device)};
    const at::Tensor start = random({4, kHeads, key_dim, value_dim});
    const DeltaOutputs chunked = ChunkedDeltaRule(counts, device)(all, start);

    const at::Tensor states = at::cat({start.flip(0), start});
    std::vector<int64_t> next{0, 1, 131, 195};
    for (int64_t step = 0; step < 130; ++step) {
      std::vector<int64_t> tokens;
      std::vector<int64_t> places;
      for (int64_t run = 0; run < 4; ++run) {
        if (step >= counts[run]) continue;
        tokens.push_back(next[run]++);
        places.push_back(3 - run);
      }
      const auto rows = [&](const at::Tensor& of) {
        return of.index_select(0, at::tensor(tokens).to(device));
      };
      const DeltaInputs inputs{rows(all.queries), rows(all.keys), rows(all.values), rows(all.betas),
                               rows(all.log_decays)};
      ASSERT_LT(
          relative_error(delta_step(inputs, states, at::tensor(places).to(device)), rows(chunked.outputs)),
          1e-5)
          << step;
    }
    EXPECT_LT(relative_error(states.narrow(0, 0, 4).flip(0), chunked.states), 1e-5);
    EXPECT_TRUE(states.narrow(0, 4, 4).equal(start));
  }
}

}  // namespace
}  // namespace stitch
