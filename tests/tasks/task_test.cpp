#include "common/random.h"
#include "common/resources.h"
#include "tasks/fixtures.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

using testing::ElementsAre;

std::vector<std::string> described(const std::vector<Task>& tasks) {
  std::vector<std::string> lines;
  lines.reserve(tasks.size());
  for (const Task& task : tasks) lines.push_back(cat(task.id, " ", task.level, task.held_out ? " held" : ""));
  return lines;
}

TEST(Tasks, FoldersGiveLevelsAndTheHeldOutMarkAndOtherPythonIsSkipped) {
  const TempDir dir;
  for (const char* name : {"level2/b.py", "level1/a.py", "held_out/level3/c.py", "more/d.py", ".venv/e.py"}) {
    write_file(dir / name, task_source());
  }
  write_file(dir / "level1/quotes_a_task.py", "TEXT = '''\n" + task_source() + "'''\n");
  EXPECT_THAT(described(load_tasks(dir.path())),
              ElementsAre("level3/c 3 held", "level1/a 1", "level2/b 2", "more/d 0"));
}

TEST(Tasks, AnIdIsTheSameWhicheverFolderAboveTheTaskIsNamed) {
  const TempDir dir;
  write_file(dir / "KernelBench/level1/held_out/7_Scale.py", task_source());
  write_file(dir / "src/prompts/example.py", task_source(3));
  for (const char* path : {"", "KernelBench", "KernelBench/level1/", "KernelBench/level1/held_out",
                           "KernelBench/level1/held_out/7_Scale.py"}) {
    EXPECT_THAT(described(load_tasks(dir / path)), ElementsAre("level1/7_Scale 1 held")) << path;
  }
}

TEST(Tasks, RowsAreNamedByTheFieldsTheyHave) {
  const TempDir dir;
  const std::string source = task_source();
  write_rows(dir / "t.jsonl",
             {{{"code", source}, {"level", 2}, {"problem_id", 7}, {"name", "7_Scale"}, {"split", "Test"}},
              {{"reference", source}, {"level", "3"}, {"problem_id", 8.0}, {"split", "train"}},
              {{"reference", source}, {"level", "Level_1"}, {"problem_id", 9}},
              {{"reference", source}, {"id", 12}, {"level", nullptr}}});
  EXPECT_THAT(described(load_tasks(dir / "t.jsonl")),
              ElementsAre("level2/7_Scale 2 held", "level3/8 3", "level1/9 1", "12 0"));
}

TEST(Tasks, FaultsNameTheirPlaceAndCause) {
  const TempDir dir;
  EXPECT_THAT([&] { load_tasks(dir.path()); }, ThrowsUserError("holds no task"));
  EXPECT_THAT([&] { load_tasks(dir / "absent"); }, ThrowsUserError("cannot read"));
  write_file(dir / "t.py", replaced(task_source(), "get_inputs", "inputs"));
  EXPECT_THAT([&] { load_tasks(dir / "t.py"); },
              ThrowsUserError("t.py is not a task: it does not define get_inputs"));
  write_rows(dir / "t.jsonl", {{{"code", task_source()}}, {{"code", task_source()}, {"split", "tset"}}});
  EXPECT_THAT([&] { load_tasks(dir / "t.jsonl"); }, ThrowsUserError("t.jsonl:2: the field \"split\""));
  write_rows(dir / "t.jsonl", {{{"source", task_source()}}});
  EXPECT_THAT([&] { load_tasks(dir / "t.jsonl"); }, ThrowsUserError("\"reference\" is missing"));
}

TEST(Tasks, OurOwnAreDistinctAndEveryLevelHasBothSplits) {
  const std::vector<Task> tasks = load_tasks(resource("data/tasks"));
  std::set<std::string> models;
  std::set<std::pair<int, bool>> kinds;
  for (const Task& task : tasks) {
    models.insert(model_digest(task.source));
    kinds.emplace(task.level, task.held_out);
  }
  EXPECT_GE(tasks.size(), 32);
  EXPECT_EQ(models.size(), tasks.size());
  EXPECT_EQ(kinds, (decltype(kinds){{1, false}, {1, true}, {2, false}, {2, true}, {3, false}, {3, true}}));
}

TEST(PythonSource, CommentsDocstringsAndLayoutAreNotCode) {
  EXPECT_EQ(code_digest(read_text(test_file("tasks/files/scale_reworded.txt"))), code_digest(task_source()));
  EXPECT_EQ(code_digest("s = '''int f( int a ) { // one\n return a; /* two */ }'''"),
            code_digest("s = '''\nint f(int a) {\n  return a;\n}\n'''"));
}

TEST(PythonSource, SmallChangesOfMeaningAreCode) {
  const std::vector<std::pair<std::string, std::string>> pairs{
      {"for a in b:\n  f()\n  g()", "for a in b:\n  f()\ng()"},
      {"a = (b,)", "a = (b)"},
      {"a = '# one'", "a = '# two'"},
      {"s = '''#define A 1\nint b;'''", "s = '''#define A 1 int b;'''"},
      {"s = '''unsigned int a;'''", "s = '''unsignedint a;'''"},
      {"s = '''f(\"//\", 1);'''", "s = '''f(\"//\", 2);'''"}};
  for (const auto& [one, other] : pairs) EXPECT_NE(code_digest(one), code_digest(other)) << one;
}

TEST(PythonSource, AnEscapedLineBreakEndsANativeCommentUnlessTheStringIsRaw) {
  EXPECT_EQ(without_comments(R"(s = "int a; // one \\n two\nint b;")"), R"(s = "int a; \nint b;")");
  EXPECT_EQ(without_comments(R"(s = r"int a; // one\n two")"), R"(s = r"int a; ")");
}

TEST(PythonSource, ALeadingCommentChangesNothingWhateverFollows) {
  const std::vector<std::string> pieces{"'", "\"", "'''", "\"\"\"", "\\", "\n", "#",
                                        "(", ")",  ",",   " ",      "a",  "/*", "\xff"};
  Random random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text;
    for (size_t count = random.below(14); count > 0; --count) text += pieces[random.below(pieces.size())];
    ASSERT_EQ(code_digest("# it's (\n\n" + text), code_digest(text)) << text;
  }
}

TEST(Tasks, EverySpellingOfHeldOutAndOfALevelCounts) {
  const TempDir dir;
  for (const char* name :
       {"Held_Out/a.py", "Level_2/held-out/b.py", "holdout/c.py", "level4/d.py", "test/e.py"})
    write_file(dir / name, task_source());
  EXPECT_THAT(described(load_tasks(dir.path())),
              ElementsAre("a 0 held", "level2/b 2 held", "c 0 held", "level4/d 4", "test/e 0 held"));
  const std::string code = task_source();
  write_rows(dir / "t.jsonl", {{{"code", code}, {"id", 1}, {"held_out", true}},
                               {{"code", code}, {"id", 2}, {"Held-Out", "TRUE"}},
                               {{"code", code}, {"id", 3}, {"Split", "held-out"}},
                               {{"code", code}, {"id", 4}, {"held_out", 0}, {"level", 4}}});
  EXPECT_THAT(described(load_tasks(dir / "t.jsonl")), ElementsAre("1 0 held", "2 0 held", "3 0 held", "4 4"));
}

TEST(Tasks, NoneVanishesFromItsFolder) {
  const TempDir dir;
  write_file(dir / "good.py", task_source());
  const auto loading = [&] { load_tasks(dir.path()); };
  for (const char* slip : {"A = (1,\n", "'''Notes\n"}) {
    write_file(dir / "slip.py", slip + task_source());
    EXPECT_THAT(loading, ThrowsUserError("slip.py is not a task: a bracket or a string is never closed"));
  }
  write_file(dir / "slip.py", replaced(task_source(), "get_inputs", "get_input"));
  EXPECT_THAT(loading, ThrowsUserError("slip.py is not a task: it does not define get_inputs"));
  fs::remove(dir / "slip.py");
  fs::create_symlink("gone", dir / "level2");
  EXPECT_THAT(loading, ThrowsUserError("level2 is a link to gone"));
}

TEST(Tasks, LinksMultiplyNoneButMayHoldOneOut) {
  const TempDir dir;
  write_file(dir / "v2/a.py", task_source());
  write_file(dir / "v2/b.py", task_source(3));
  fs::create_directory(dir / "held_out");
  for (const auto& [link, target] : std::map<std::string, std::string>{
           {"latest", "."}, {"current", "v2"}, {"v2/up", ".."}, {"held_out/b.py", "../v2/b.py"}})
    fs::create_symlink(target, dir / link);
  EXPECT_THAT(described(load_tasks(dir.path())), ElementsAre("v2/a 0", "v2/b 0 held"));
}

}  // namespace
}  // namespace stitch
