#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "common/error.h"
#include "common/resources.h"
#include "tasks/python_source.h"
#include "tasks/synthesis/proposals.h"

namespace stitch::synth {
namespace {

Catalogue own_catalogue() { return load_catalogue(resource("data/synthesis/catalogue.yaml")); }

Task task_of(const std::string& expression) {
  return {.source = "class Model:\n    def forward(self, x):\n        return " + expression + "\n"};
}

TEST(SynthScope, DivisionMustBeExact) {
  const Scope scope{.numbers = {{"C", 6}}, .words = {{"act", "F.relu"}}};
  EXPECT_EQ(scope.evaluate("2 + 3 * (C - 1) % 4"), 5);
  EXPECT_EQ(scope.evaluate("C // 4"), 1);
  EXPECT_EQ(scope.evaluate("C / 3 >= 2"), 1);
  EXPECT_EQ(scope.evaluate("C < 6"), 0);
  EXPECT_EQ(scope.fill("{act}(x[:{C / 2}])"), "F.relu(x[:3])");
  for (const char* text : {"{C / 4 * 4}", "{C // 0}", "{C % 0 != 1}", "{4000000000 * 4000000000}"}) {
    EXPECT_EQ(scope.fill(text), std::nullopt) << text;
  }
  for (const char* text : {"{C / 4 +}", "{0.5}", "{act + 1}", "{D}", "{}", "{C"}) {
    EXPECT_THROW(scope.fill(text), UserError) << text;
  }
}

TEST(SynthLikeness, SeesThroughSpellingAndArithmetic) {
  const Likeness likeness({.held_out = {{.task = task_of("nn.ReLU()(nn.Linear(4, 4)(x)) / 2")}}});
  for (const char* same : {"(x @ self.tanh).clamp(min=0)", "torch.einsum('ij,kj->ik', x, x).relu_() + 1",
                           "F.relu(F.linear(x, w * math.exp(max(1, 2))))  # x.tanh()"}) {
    EXPECT_TRUE(likeness.is_held_out(task_of(same))) << same;
  }
  for (const char* other : {"x.relu()", "(x @ w).tanh()", "(x @ w).relu().softmax(1)"}) {
    EXPECT_FALSE(likeness.is_held_out(task_of(other))) << other;
  }
}

TEST(SynthCatalogue, AMistakeIsNamedWithItsLine) {
  const std::string sound = R"(layouts: {rows: {dimensions: [B, C]}}
sizes: {small: {inputs: {rows: {B: [8], C: [32]}}}}
plans: {single: {level: 1, inputs: [rows], steps: product}}
operators:
  linear:
    kind: product
    takes: [rows]
    numbers: {out: [2 * C]}
    shape: {C: out}
    init: self.{name} = nn.Linear({C}, {out})
    forward: x = self.{name}(x)
)";
  const std::vector<std::array<std::string, 3>> mistakes{
      {"layouts:", "version: 2\nlayouts:", ":1: version: this release reads catalogues of version 1"},
      {"[B, C]}", "[B, C], numbers: {N: 3}}", ":1: layouts.rows.numbers.N: expected a name other than"},
      {", C: [32]", "", ":2: sizes.small.inputs.rows.C: is missing"},
      {"steps: product", "steps: prodct", ":3: plans.single.steps: unknown kind"},
      {"takes: [rows]", "takes: [row]", ":7: operators.linear.takes: unknown layout"},
      {"2 * C", "2 * (C", ":8: operators.linear.numbers.out: cannot read"},
      {"{C: out}", "{T: out}", ":9: operators.linear.shape.T: unknown dimension"},
      {"{out})", "{width})", ":10: operators.linear.init: unknown name width"},
      {"forward: x = self.{name}(x)", "", ":10: operators.linear.forward: is missing"}};
  const TempDir folder;
  for (const auto& [before, after, message] : mistakes) {
    write_file(folder / "own.yaml", std::string(sound).replace(sound.find(before), before.size(), after));
    EXPECT_THAT([&] { load_catalogue(folder / "own.yaml"); },
                testing::ThrowsMessage<UserError>(testing::HasSubstr("own.yaml" + message)));
  }
}

TEST(SynthCatalogue, EveryOperatorIsReachedAtEverySize) {
  const Catalogue catalogue = own_catalogue();
  for (const auto& [name, size] : catalogue.sizes) {
    Names missing;
    for (const Operator& step : catalogue.operators) missing.insert(step.name.substr(0, step.name.find('{')));
    for (int draw = 0; draw < 9000 && !missing.empty(); ++draw) {
      for (const std::string& step :
           compose(catalogue, size, 1 + draw % 3, Random(draw)).value_or(Chain{}).structure()) {
        missing.erase(step);
        missing.erase(step.substr(0, step.size() - 2));  // As in conv2d.
      }
    }
    EXPECT_EQ(missing, Names{}) << name;
  }
}

TEST(SynthProposals, DependOnTheSeedAloneAndNeverRepeat) {
  const Catalogue catalogue = own_catalogue();
  const Likeness likeness({});
  const auto models = [&](uint64_t seed) {
    Proposals proposals(catalogue, catalogue.sizes.at("small"), likeness, 0, seed);
    Names found;
    for (int i = 0; i < 300; ++i) found.insert(model_digest(proposals.next().value_or(Task{}).source));
    return found;
  };
  const Names first = models(1);
  EXPECT_EQ(first.size(), 300);
  EXPECT_EQ(first, models(1));
  EXPECT_NE(first, models(2));
}

}  // namespace
}  // namespace stitch::synth
