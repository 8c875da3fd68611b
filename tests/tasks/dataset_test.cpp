#include "tasks/fixtures.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

using testing::HasSubstr;
using testing::Not;

Prompt sample_of(Json row) {
  row["reference"] = task_source();
  return parse_sample({row, "samples.jsonl:3"});
}

Dataset dataset_with(const std::vector<std::string>& overrides, uint64_t seed = 0) {
  return load_dataset(config_with(overrides).data, seed);
}

std::string resized(const std::string& source) { return replaced(source, "ROWS = 64", "ROWS = 4 * 1024"); }

TEST(HeldOut, CopiesAreRecognisedUnderAnyIdLayoutOrSize) {
  const HeldOutIndex index({{{.id = "mine", .source = task_source(), .held_out = true}}});
  EXPECT_TRUE(index.contains({"other", read_text(test_file("tasks/files/scale_reworded.txt"))}));
  EXPECT_TRUE(index.contains({"other", resized(task_source())}));
  EXPECT_FALSE(index.contains({"other", task_source(3)}));
}

TEST(HeldOut, AnotherVersionIsRecognisedByItsId) {
  const Task revised{"level1/7_Scale", task_source(3), 1};
  const HeldOutIndex index({{{"level1/7_Scale", task_source(), 1, true}}, {revised}});
  EXPECT_TRUE(index.contains(revised));
  EXPECT_TRUE(index.contains({"level1/7", task_source(4), 1}));
  EXPECT_FALSE(index.contains({"level1/70", task_source(4), 1}));
  EXPECT_FALSE(index.contains({"level2/7", task_source(4), 2}));
}

TEST(HeldOut, IdsThatCollideBetweenUnrelatedSetsDropNothing) {
  const std::vector<Task> ours{
      {"1", task_source(5)}, {"model", task_source(6)}, {"level1/7_Other", task_source(7), 1}};
  const HeldOutIndex index({ours,
                            {{"1", task_source(2), 0, true},
                             {"model", task_source(3), 0, true},
                             {"level1/7_Scale", task_source(4), 1, true}}});
  for (const Task& task : ours) EXPECT_FALSE(index.contains(task)) << task.id;
  EXPECT_FALSE(index.contains({"level1/7", task_source(7), 1}));
}

TEST(HeldOut, OnlyTheSetThatHoldsAModelOutMayTrainOnAnotherSizeOfIt) {
  const Task held{"small", task_source(), 0, true};
  const Task large{"large", resized(task_source())};
  EXPECT_FALSE(HeldOutIndex({{held, large}}).contains(large));
  EXPECT_TRUE(HeldOutIndex({{held}, {large}}).contains(large));
  const Task copy{"copy", task_source()};
  EXPECT_TRUE(HeldOutIndex({{held, copy}}).contains(copy));
}

TEST(Dataset, TasksAndSamplesAboutHeldOutTasksAreSetApartAndCounted) {
  const TempDir dir;
  write_file(dir / "held.py", "# Mine.\n" + task_source(2));
  for (const int factor : {2, 3}) write_file(dir / "train" / cat(factor, ".py"), task_source(factor));
  std::vector<Json> rows;
  for (const int factor : {2, 2, 3}) {
    rows.push_back({{"reference", resized(task_source(factor))}, {"program", "p"}, {"feedback", "f"}});
  }
  testing::internal::CaptureStderr();
  const Dataset dataset =
      dataset_with({"data.tasks=" + (dir / "train").string(), "data.held_out=" + (dir / "held.py").string(),
                    "data.feedback=" + write_rows(dir / "f.jsonl", rows)});
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, HasSubstr("1 for training, 1 held out, 1 dropped"));
  EXPECT_THAT(log, HasSubstr("samples: 1 for training, 2 dropped"));
  ASSERT_EQ(dataset.train.size(), 2);
  for (const Prompt& prompt : dataset.train) EXPECT_THAT(prompt.task.source, HasSubstr("* 3"));
}

TEST(Dataset, SamplesPerSkillKeepsASeededSubset) {
  const auto ids = [](uint64_t seed) {
    std::vector<std::string> kept;
    for (const Prompt& prompt : dataset_with({"data.samples_per_skill=5"}, seed).train)
      kept.push_back(prompt.task.id);
    return kept;
  };
  EXPECT_EQ(ids(1).size(), 5);
  EXPECT_EQ(ids(1), ids(1));
  EXPECT_NE(ids(1), ids(2));
}

TEST(Samples, PlainFieldsGiveEitherSkill) {
  const Prompt optimize =
      sample_of({{"program", "p"}, {"feedback", "f"}, {"speedup", 1.5}, {"subtask", "s"}});
  const Attempt earlier = optimize.earlier.value_or(Attempt{});
  EXPECT_EQ(optimize.skill, Skill::optimize);
  EXPECT_EQ(optimize.subtask + earlier.program + earlier.feedback, "spf");
  EXPECT_EQ(earlier.speedup, 1.5);
  EXPECT_EQ(sample_of({{"id", "a"}}).skill, Skill::generate);
  EXPECT_TRUE(sample_of({{"skill", "generate"}, {"program", "p"}}).earlier);
}

TEST(Samples, AMessageGivesItsProgramAndFeedbackWithoutItsOwnWordingOrPaths) {
  const Json message{{"role", "user"}, {"content", read_text(test_file("tasks/files/repair_message.txt"))}};
  const Attempt earlier = sample_of({{"messages", Json::array({message})}}).earlier.value_or(Attempt{});
  EXPECT_EQ(earlier.program, "class ModelNew:\n    pass");
  EXPECT_EQ(earlier.feedback,
            "critical_issue: n is never declared\n\ncuda.cu(7): error: identifier \"n\" is undefined");
}

TEST(Samples, FaultsNameTheRow) {
  const std::vector<std::pair<Json, std::string>> cases{
      {{{"program", "p"}}, "an optimize sample needs"},
      {{{"skill", "optimise"}}, "unknown skill"},
      {{{"program", "p"}, {"feedback", "f"}, {"speedup", "2x"}}, "the field \"speedup\""},
      {{{"messages", Json::array({{{"role", "user"}, {"content", "Hello"}}})}}, "no program with feedback"}};
  for (const auto& fault : cases) {
    EXPECT_THAT([&] { sample_of(fault.first); }, ThrowsUserError("samples.jsonl:3: " + fault.second));
  }
}

class PublicData : public testing::Test {
 protected:
  void SetUp() override {
    if (tasks_.empty() || samples_.empty()) GTEST_SKIP() << kNoPublicData;
  }
  std::string tasks_ = public_data("kernelbench_tasks.jsonl").value_or("");
  std::string samples_ = public_data("feedback_samples.jsonl").value_or("");
};

TEST_F(PublicData, EverySampleIsTakenApart) {
  const std::vector<JsonRow> rows = read_json_lines(samples_);
  ASSERT_EQ(rows.size(), 200);
  for (const JsonRow& row : rows) {
    const Attempt earlier = parse_sample(row).earlier.value_or(Attempt{});
    EXPECT_TRUE(defines(earlier.program, "ModelNew")) << row.where;
    EXPECT_THAT(earlier.feedback, testing::AnyOf(HasSubstr("critical_issue: "), HasSubstr("bottleneck")))
        << row.where;
    for (const char* theirs : {"OUTPUT RULES", "```", "ModelNew code>", "GPU Name"}) {
      EXPECT_THAT(earlier.program + earlier.feedback, Not(HasSubstr(theirs))) << row.where;
    }
    EXPECT_THAT(earlier.feedback, Not(HasSubstr("/home/"))) << row.where;
  }
}

TEST_F(PublicData, SamplesAboutTheTestSplitAreFoundByIdAloneAndByContentAlone) {
  const TempDir dir;
  std::vector<Json> anonymous;
  std::vector<Json> rewritten;
  for (const JsonRow& row : read_json_lines(samples_)) {
    anonymous.push_back(
        {{"reference", "# A copy.\n" + row.text("reference")}, {"messages", row.value["messages"]}});
    rewritten.emplace_back(row.value)["reference"] = task_source();
  }
  for (const std::string& file :
       {samples_, write_rows(dir / "a.jsonl", anonymous), write_rows(dir / "r.jsonl", rewritten)}) {
    const Dataset dataset = dataset_with({"data.tasks=" + tasks_, "data.feedback=" + file});
    EXPECT_EQ(count_of(dataset.train, Skill::generate), 200) << file;
    EXPECT_EQ(count_of(dataset.held_out, Skill::generate), 50) << file;
    EXPECT_EQ(count_of(dataset.train, Skill::optimize), 156) << file;
    EXPECT_EQ(count_of(dataset.held_out, Skill::optimize), 44) << file;
  }
}

TEST(HeldOut, ACopyWithOtherNamesIsRecognisedButNotAnotherComputation) {
  const std::string copy = read_text(test_file("tasks/files/renamed.txt"));
  const Task held{"held", read_text(test_file("tasks/files/named.txt")), 0, true};
  EXPECT_TRUE(HeldOutIndex({{held, {"copy", copy}}}).contains({"copy", copy}));
  const HeldOutIndex index({{held}});
  EXPECT_TRUE(index.contains({"resized", replaced(copy, "= 8", "= 16")}));
  for (const auto& [from, to] : {std::pair("- x", "- y"), {".sum", ".mean"}, {"(dim=1", "(keepdim=1"}})
    EXPECT_FALSE(index.contains({"other", replaced(copy, from, to)})) << to;
}

std::vector<std::string> ids_of(const std::vector<Prompt>& prompts) {
  std::vector<std::string> ids;
  ids.reserve(prompts.size());
  for (const Prompt& prompt : prompts) ids.push_back(prompt.task.id);
  return ids;
}

TEST(Dataset, ATaskThatIsNamedTwiceCountsOnceAndOnlyTrainingIsThinned) {
  const TempDir dir;
  for (const int number : {1, 2, 3, 4, 5})
    write_file(dir / cat("level", number / 2 + 1) / cat(number, "_A.py"), task_source(number));
  const std::string root = dir.path();
  const Dataset dataset =
      dataset_with({cat("data.tasks=[", root, ", ", root, "/level2]"), cat("data.held_out=", root, "/level3"),
                    "data.held_out_ids=level1/1", "data.samples_per_skill=1"});
  EXPECT_THAT(ids_of(dataset.held_out), testing::ElementsAre("level1/1_A", "level3/4_A", "level3/5_A"));
  EXPECT_THAT(ids_of(dataset.seen), testing::ElementsAre("level2/2_A", "level2/3_A"));
  EXPECT_EQ(dataset.train.size(), 1);
}

TEST(Dataset, AnIdHoldsItsTaskOutHoweverTheSetSpellsIt) {
  const TempDir dir;
  for (Json row : {Json{{"task", "19_ReLU"}}, Json{{"name", "ReLU"}, {"problem_id", 19}}}) {
    row["code"] = task_source(1);
    const std::vector<std::string> settings{cat("data.tasks=", (dir / "rows.jsonl").string()),
                                            "data.held_out_ids=level1/19"};
    write_file(dir / "rows.jsonl", dump(row));
    EXPECT_THROW(dataset_with(settings), UserError);
    row["level"] = 1;
    write_file(dir / "rows.jsonl", dump(row));
    EXPECT_EQ(dataset_with(settings).held_out.size(), 1);
  }
}

TEST(Dataset, ATestFolderIsHeldOutWhenNamedItselfAndSoAreItsCopiesWithOtherAliasesAndAnnotations) {
  const TempDir dir;
  const auto source = [](const std::string& alias, const std::string& head) {
    return cat("import torch.nn as ", alias, "\nclass Model(", alias, ".Module):\n    def forward", head,
               ":\n        return x.sin()\ndef get_inputs():\n    return []\ndef get_init_inputs():\n    "
               "return []\n");
  };
  write_file(dir / "test/a.py", source("nn", "(self, x: Tuple[int, int], y: int = 1) -> List[int]"));
  write_file(dir / "train/b.py", source("N", "(self, x, y=1)"));
  const Dataset dataset =
      dataset_with({cat("data.tasks=[", (dir / "train").string(), ", ", (dir / "test").string(), "]")});
  EXPECT_THAT(ids_of(dataset.held_out), testing::ElementsAre("a"));
  EXPECT_THAT(ids_of(dataset.copies), testing::ElementsAre("b"));
}

TEST(Dataset, ValidationTasksAreNeitherTrainedOnNorPartOfTheTest) {
  const TempDir dir;
  std::vector<Json> rows;
  for (const char* split : {"train", "validation", "test"})
    rows.push_back({{"code", task_source(static_cast<int>(rows.size()))}, {"id", split}, {"split", split}});
  const Dataset three = dataset_with({"data.tasks=" + write_rows(dir / "t.jsonl", rows)});
  EXPECT_EQ(dump({ids_of(three.train), ids_of(three.validation), ids_of(three.held_out)}),
            R"([["train"],["validation"],["test"]])");
  rows.pop_back();
  EXPECT_THAT(ids_of(dataset_with({"data.tasks=" + write_rows(dir / "t.jsonl", rows)}).held_out),
              testing::ElementsAre("validation"));
}

TEST(Samples, OtherColumnsAreNamedOrRefused) {
  const TempDir dir;
  const std::string file =
      "data.feedback=" +
      write_rows(dir / "f.jsonl",
                 {{{"reference", task_source()}, {"before", "p"}, {"log", "f"}, {"speedup", 0.0}}});
  EXPECT_THAT([&] { dataset_with({file}); }, ThrowsUserError("f.jsonl:1: a feedback sample needs"));
  const Prompt sample =
      dataset_with({file, "data.columns.program=before", "data.columns.feedback=log"}).train.back();
  EXPECT_EQ(dump(prompt_fields(sample)),
            R"({"skill":"optimize","subtask":"","program":"p","feedback":"f","speedup":null})");
  EXPECT_THAT(
      [] {
        sample_of({{"before", "class ModelNew: pass"}, {"reply", "r"}});
      },
      ThrowsUserError("\"before\" holds a program"));
}

TEST(Recipe, HoldsOutFiftyProblemsOfWhichTenAreOfLevel3) {
  const TempDir dir;
  std::vector<Json> rows;
  rows.reserve(250);
  for (int index = 0; index < 250; ++index)
    rows.push_back(
        {{"code", task_source(index)}, {"level", index / 100 + 1}, {"name", cat(index % 100 + 1, "_A")}});
  const Config recipe = load_config({test_file("../configs/qwen3-32b-8xh200.yaml")},
                                    {"data.tasks=" + write_rows(dir / "t.jsonl", rows)});
  const Dataset dataset = load_dataset(recipe.data, 0);
  EXPECT_EQ(dataset.train.size(), 200);
  EXPECT_EQ(dataset.held_out.size(), 50);
  EXPECT_EQ(std::ranges::count(dataset.held_out, 3, [](const Prompt& prompt) { return prompt.task.level; }),
            10);
}

TEST_F(PublicData, TheRecipeHoldsOutTheTestSplit) {
  const TempDir dir;
  std::vector<Json> unmarked;
  for (const JsonRow& row : read_json_lines(tasks_)) unmarked.emplace_back(row.value).erase("split");
  const Config recipe = load_config({test_file("../configs/qwen3-32b-8xh200.yaml")},
                                    {"data.tasks=" + write_rows(dir / "t.jsonl", unmarked)});
  EXPECT_EQ(ids_of(load_dataset(recipe.data, 0).held_out),
            ids_of(dataset_with({"data.tasks=" + tasks_}).held_out));
}

}  // namespace
}  // namespace stitch
