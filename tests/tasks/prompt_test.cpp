#include "common/resources.h"
#include "tasks/fixtures.h"

namespace stitch {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

SandboxInfo on_cpu() { return {"cpu", "strict", "An abacus"}; }

Prompt optimize_prompt() {
  return {Skill::optimize, {"t", "THE REFERENCE"}, "THE SUBTASK", Attempt{"THE PROGRAM", "THE FEEDBACK"}};
}

std::string shipped(const std::string& name) {
  return std::string(trim(read_text(resource("data/prompts") / name)));
}

TEST(Prompts, ACheckpointOfVersion1IsComparedUnderItsOwnRules) {
  const char* then = "It widens the tolerance to 0.01";
  EXPECT_THAT(PromptTemplates::of_version_1("", on_cpu()).rules(), HasSubstr(then));
  EXPECT_THAT(PromptTemplates("", on_cpu()).rules(), Not(HasSubstr(then)));
  const TempDir folder;
  write_file(folder.path() / "rules-strict.md", "Mine.");
  EXPECT_EQ(PromptTemplates::of_version_1(folder.path(), on_cpu()).rules(), "Mine.");
}

TEST(Prompts, EachStatesItsTargetRulesAndCase) {
  for (const std::string target : {"cpu", "cuda"}) {
    for (const std::string profile : {"strict", "kernelbench"}) {
      const PromptTemplates templates("", {target, profile, "An abacus", 1, "bf16"});
      const std::string rules = shipped("rules-" + profile + ".md");
      EXPECT_THAT(templates.rules(), testing::StartsWith(rules.substr(0, rules.find("{{"))));
      EXPECT_EQ(templates.rules().find("the precision bf16") != std::string::npos, profile == "strict");
      const auto common =
          AllOf(HasSubstr("An abacus"), HasSubstr(shipped("guide-" + target + ".md")),
                HasSubstr(templates.rules()), HasSubstr("THE REFERENCE"), Not(HasSubstr("{{")));
      EXPECT_THAT(
          templates.render(optimize_prompt()).at(0).content,
          AllOf(common, HasSubstr("THE SUBTASK"), HasSubstr("THE PROGRAM"), HasSubstr("THE FEEDBACK")));
      EXPECT_THAT(templates.render({.task = optimize_prompt().task}).at(0).content,
                  AllOf(common, HasSubstr(shipped("example_" + target + ".py")),
                        HasSubstr(shipped("whole-program.md")), Not(HasSubstr("so far"))));
    }
  }
}

TEST(Prompts, GenerateShowsTheProgramSoFar) {
  Prompt prompt = optimize_prompt();
  prompt.skill = Skill::generate;
  EXPECT_THAT(PromptTemplates("", on_cpu()).render(prompt).at(0).content, HasSubstr("THE PROGRAM"));
}

TEST(Prompts, AUsersTemplateIsTheWholeMessageAndWhatFillsItStaysText) {
  const TempDir dir;
  write_file(dir / "optimize.md", "{{ program }}|{{feedback}}|{{1, 2}, {3}}|{{{subtask}}}\n");
  Prompt prompt = optimize_prompt();
  prompt.earlier = Attempt{"{{feedback}}", "{{rules}}"};
  const PromptTemplates templates(dir.path(), on_cpu());
  EXPECT_EQ(dump(templates.render(prompt)),
            R"([{"role":"user","content":"{{feedback}}|{{rules}}|{{1, 2}, {3}}|{THE SUBTASK}"}])");
  EXPECT_THAT(templates.render({}).at(0).content, HasSubstr("An abacus"));
}

TEST(Prompts, FaultyTemplatesAreRefused) {
  const TempDir dir;
  const auto load = [&] { return PromptTemplates(dir.path(), on_cpu()); };
  EXPECT_THAT(load, ThrowsUserError("holds no template"));
  write_file(dir / "generate.md", "Go.\n{{refrence}}");
  EXPECT_THAT(load, ThrowsUserError("generate.md:2: unknown placeholder {{refrence}}"));
  write_file(dir / "generate.md", "{{reference}");
  EXPECT_THAT(load, ThrowsUserError("generate.md:1: the placeholder {{reference is not closed"));
  write_file(dir / "generate.md", "\n");
  EXPECT_THAT(load, ThrowsUserError("is empty"));
  write_file(dir / "optimise.md", "{{program}}");
  EXPECT_THAT(load, ThrowsUserError("did you mean optimize.md?"));
  EXPECT_THAT([&] { return PromptTemplates(dir / "absent", on_cpu()); }, ThrowsUserError("is not a folder"));
}

}  // namespace
}  // namespace stitch
