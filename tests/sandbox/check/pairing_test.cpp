#include "sandbox/check/pairing.h"

#include "common/random.h"
#include "support/support.h"

namespace stitch {
namespace {

Weight weight(const std::string& name, std::vector<int64_t> shape, const std::string& digest = "") {
  return {.layout = {.name = name, .shape = std::move(shape)}, .names = {name}, .digest = digest};
}

std::vector<std::string> partners(const Pairing& pairing) {
  std::vector<std::string> names;
  for (const Json& pair : pairing.pairs) names.push_back(pair.at("name"));
  return names;
}

TEST(Pairing, LikeNamesComeFirstAndOrderLast) {
  const auto all = pairings_of({weight("norm1.bias", {8}), weight("norm2.bias", {8})},
                               {weight("n2_beta", {8, 1, 1}), weight("n1_beta", {8})});
  ASSERT_EQ(all.size(), 2);
  EXPECT_THAT(partners(all[0]), testing::ElementsAre("n1_beta", "n2_beta"));
  EXPECT_THAT(partners(all[1]), testing::ElementsAre("n2_beta", "n1_beta"));
}

TEST(Pairing, AnyOrderOfTheSameNamesIsUndoneAndNoWeightServesTwice) {
  Random random(5);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Weight> reference;
    std::vector<std::string> names;
    for (size_t i = 0, count = 1 + random.below(12); i < count; ++i) {
      const auto side = static_cast<int64_t>(2 + random.below(3));
      reference.push_back(weight(names.emplace_back(cat("layers.", i, ".weight")), {side}, cat(i)));
    }
    std::vector<Weight> candidate;
    for (const size_t i : random.permutation(reference.size())) candidate.push_back(reference[i]);
    const auto all = pairings_of(reference, candidate);
    EXPECT_EQ(partners(all.front()), names);
    EXPECT_FALSE(all.front().changes_anything);
    for (const Pairing& pairing : all)
      EXPECT_THAT(partners(pairing), testing::UnorderedElementsAreArray(names));
  }
}

TEST(Pairing, OtherShapesStayUnpaired) {
  const auto all = pairings_of({weight("w", {4, 8})}, {weight("w", {16, 2})});
  ASSERT_EQ(all.size(), 1);
  EXPECT_EQ(all.front().unpaired.size(), 1);
}

TEST(Pairing, EachBlocksJoinedWeightsComeFromThatBlock) {
  std::vector<Weight> reference;
  std::vector<Weight> candidate;
  for (const char* block : {"0.", "1."}) {
    for (const char* layer : {"q", "k", "v", "o"}) {
      reference.push_back(weight(cat(block, layer, ".weight"), {4, 4}));
      reference.push_back(weight(cat(block, layer, ".bias"), {4}));
    }
    candidate.insert(candidate.end(),
                     {weight(cat(block, "qkv_w"), {4, 12}), weight(cat(block, "qkv_b"), {3, 4}),
                      weight(cat(block, "o.weight"), {4, 4}), weight(cat(block, "o.bias"), {4})});
  }
  const Pairing best = pairings_of(reference, candidate).front();
  EXPECT_THAT(best.unpaired, testing::IsEmpty());
  EXPECT_EQ(best.pairs.at(0).at("sources"), Json({0, 2, 4}));
  EXPECT_EQ(best.pairs.at(5).at("sources"), Json({9, 11, 13}));
}

}  // namespace
}  // namespace stitch
