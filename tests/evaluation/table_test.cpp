#include "evaluation/table.h"

#include "evaluation/intervals.h"
#include "support/support.h"

namespace stitch {
namespace {

Table table() {
  return {{{"arm"}, {"fast_1", 2, true}},
          {{"=a|b & \\c_%", Estimate{0.5, 0.25, 0.75}}, {"two\nlines", nullptr}}};
}

TEST(Table, TextStaysTextInEveryFormat) {
  EXPECT_EQ(table().render(TableFormat::csv),
            "arm,fast_1,fast_1 low,fast_1 high\n'=a|b & \\c_%,0.5,0.25,0.75\n\"two\nlines\",,,\n");
  EXPECT_THAT(table().render(TableFormat::markdown),
              testing::HasSubstr("|---|--:|\n"
                                 R"(| =a\|b \& \\c\_% | 0.50 [0.25, 0.75] |)"
                                 "\n| two lines "));
  const std::string latex = table().render(TableFormat::latex);
  EXPECT_THAT(latex, testing::StartsWith("\\begin{tabular}{lr}"));
  EXPECT_THAT(latex, testing::HasSubstr(R"(=a{\char124}b \& {\char92}c\_\% & 0.50 [0.25, 0.75] \\)"));
}

}  // namespace
}  // namespace stitch
