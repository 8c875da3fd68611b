#include "tasks/extract.h"

#include "common/random.h"
#include "support/support.h"
#include "tasks/program_text.h"

namespace stitch {
namespace {

std::string program(const std::string& name) {
  return "import torch\n\nclass ModelNew(Base):\n    name = '" + name + "'\n";
}
std::string block(const std::string& code) { return "```python\n" + code + "```\n"; }
std::string draft() { return block(program("draft")); }
std::string answer() { return block(program("final")); }

void expect_final(const std::string& reply) { EXPECT_EQ(extract_program(reply), program("final")) << reply; }
void expect_none(const std::string& reply) { EXPECT_EQ(extract_program(reply), std::nullopt) << reply; }

TEST(Extract, TheLastProgramWinsOverDraftsAndUsageNotes) {
  expect_final("First:\n" + draft() + "Better:\n" + answer() + "Use it so:\n" +
               block("from model_new import ModelNew\nmodel = ModelNew()\n") + "```bash\npython run.py\n```");
}

TEST(Extract, BlocksThatNameAFileJoinTheProgram) {
  const std::string reply = "```cpp\n// file: k.cu\nold\n```\n```cuda\n// File: ./k.cu\nnew\n```\n" +
                            answer() + "```cpp\n// file: sub/k.h\nheader\n```\n```cpp\nunnamed\n```\n";
  EXPECT_EQ(files_in(extract_program(reply).value_or("")),
            (Program{{"k.cu", "new\n"}, {"sub/k.h", "header\n"}, {kEntryFile, program("final")}}));
  expect_none("```cpp\n// file: k.cu\nalone\n```");
}

TEST(ProgramText, TheDigestSeesEachFilesCodeButNotItsComments) {
  const auto digest_of = [](const std::string& kernel) {
    return program_digest({{"k.cu", kernel}, {kEntryFile, program("a")}});
  };
  EXPECT_EQ(digest_of("int a = 1;"), digest_of("// One.\nint  a = 1;\n"));
  EXPECT_NE(digest_of("int a = 1;"), digest_of("int a = 2;"));
}

TEST(ProgramText, ABlankTextIsNoProgram) {
  EXPECT_EQ(files_in(" \n"), Program{});
  EXPECT_EQ(text_of({}), "");
}

TEST(ProgramText, AnyProgramSurvivesItsText) {
  const std::vector<std::string> lines{"x = 1\n", "\n", "// a file: of sorts\n", "#include <a.h>\n",
                                       "# file: no source\n"};
  Random random(5);
  const auto source = [&] {
    std::string text;
    for (size_t count = random.below(5); count > 0; --count) text += lines[random.below(lines.size())];
    return text;
  };
  for (int trial = 0; trial < 200; ++trial) {
    Program files{{kEntryFile, source() + "y = 2\n"}};
    for (const char* name : {"a.cu", "b/c.h", "z.py"}) {
      if (random.below(2) == 0) files[name] = source();
    }
    EXPECT_EQ(files_in(text_of(files)), files);
  }
}

TEST(Extract, ReasoningIsIgnoredWhetherOrNotItIsOpenedOrClosed) {
  expect_final("<think>\n" + draft() + "</think>" + answer());
  expect_final(answer() + "<think>\n" + draft() + "</think>\nDone.");
  expect_final(answer() + "<think>\n" + draft());
  expect_none("<think>\n" + draft());
  expect_none("<think>\n" + draft() + "</think>\nI give up.");
  expect_none(draft() + "</think>\nI give up.");
}

TEST(Extract, ABlockLeftOpenInTheReasoningDoesNotSwallowTheAnswer) {
  expect_final("<think>\n```cpp\nint a;\n</think>\n" + answer());
  expect_final("```cpp\nint a;\nNo, start again.</think>\n" + answer());
}

TEST(Extract, ACutOffBlockIsNoProgram) {
  expect_none("```python\n" + program("cut"));
  expect_final(answer() + "Or:\n```python\n" + program("cut"));
  expect_final("```python\n" + program("abandoned") + answer());
}

TEST(Extract, AProgramMustDefineModelNew) {
  expect_none("");
  expect_none("I would write a class ModelNew(nn.Module).");
  expect_none(block("class ModelNewer(Base):\n    pass\n# class ModelNew(Base):\n"));
  EXPECT_TRUE(extract_program(block("class Fast(Base):\n    pass\nModelNew = Fast\n")));
}

TEST(Extract, FencesMayTakeAnyUsualForm) {
  expect_final("```\n" + program("final") + "```");
  expect_final("~~~py\n" + program("final") + "~~~\n");
  expect_final("Here it is: ```python\n" + program("final") + "```  \n");
  expect_final("Fences look like ```this```.\n" + answer());
  std::string windows;
  std::string indented = "1. The program:\n";
  for (const std::string& line : split(answer(), '\n')) {
    windows += line + "\r\n";
    indented += "    " + line + "\n";
  }
  expect_final(windows);
  expect_final(indented);
}

TEST(Extract, ABareProgramCounts) {
  expect_final(program("final"));
  expect_final("<think>\n" + draft() + "</think>\n\n" + program("final"));
}

TEST(Extract, FencesAndTagsInsideAProgramStayText) {
  const std::string code = program("final") + "    '''\n    ```python\n    ModelNew()\n    ```\n    '''\n" +
                           "    # <think> about </think>\n    tag = '</think>'\n";
  EXPECT_EQ(extract_program("I skip the `<think>` part.\n" + block(code)), code);
}

TEST(Extract, NoReasoningChangesTheAnswerAndNoCutGivesPartOfIt) {
  const std::vector<std::string> pieces{"```",     "```python", "\n",  "\n",    " ",   "#",
                                        "<think>", "text",      "~~~", draft(), "\xff"};
  Random random(2);
  for (int round = 0; round < 2000; ++round) {
    std::string reply = "<think>";
    for (size_t count = random.below(12); count > 0; --count) reply += pieces[random.below(pieces.size())];
    reply += "</think>\n" + answer();
    ASSERT_EQ(extract_program(reply), program("final")) << reply;
    ASSERT_EQ(extract_program(reply.substr(0, random.below(reply.size() - 1))), std::nullopt) << reply;
  }
}

TEST(Extract, WhateverFollowsOrSharesTheClosingFence) {
  const std::string code = program("final");
  for (const char* after : {"</answer>", "<|im_end|>", " Hope this helps.", "Done", " Python makes it easy.",
                            " Call `ModelNew()`."}) {
    expect_final(cat("<answer>```python\n", code, "```", after));
    expect_final(cat("```python\n", code.substr(0, code.size() - 1), "```", after,
                     "\nUse it so:\n```\nModelNew()\n```"));
  }
  expect_final("```python " + code + "```");
  expect_final("```cpp\nint a;\n``` And now: ```python\n" + code + "```");
}

TEST(Extract, ABlockWithNoPlainClosingFenceEndsAtItsLastOne) {
  for (const char* end : {"    a = 1  # done ```", "    # done``` Hope it helps", "    a = n // 2 ```",
                          "``` text above is it", "    ```\nThat is all."}) {
    const std::string found = extract_program(cat("```python\n", program("final"), end)).value_or("");
    EXPECT_TRUE(found.starts_with(program("final"))) << end;
    EXPECT_EQ(found.find('`'), std::string::npos) << end;
  }
}

TEST(Extract, AFenceInAStringOrACommentClosesNothing) {
  const std::string code =
      program("final") +
      "    a = '```'\n    # Wrap it in ```\n    '''As in\n    this:```\n    '''\n    b = 1\n";
  EXPECT_EQ(extract_program(block(code)), code);
}

}  // namespace
}  // namespace stitch
