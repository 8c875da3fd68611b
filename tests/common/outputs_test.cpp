#include "common/outputs.h"

#include "support/support.h"

namespace stitch {
namespace {

TEST(Outputs, OnlyRowsAsStitchWritesThemAreReplaced) {
  const TempDir dir;
  const auto replacing = [&](const std::string& content) {
    write_file(dir / "rows", content);
    return [&] {
      require_replaceable("--output", dir / "rows",
                          rows_kind("ours", [](const Json& row) { return row.contains("a"); }));
    };
  };
  for (const char* own : {"", "{\"a\":1}\n", "{\"a\":1}\n{\"a\":\"cut sh"})
    EXPECT_NO_THROW(replacing(own)()) << own;
  for (const char* other :
       {"notes", "{\"b\":1}\n", "{\"a\": 1}\n", "{\"a\":1}\n{\"b\":1}", "{\"a\":1}\n# Mine.\n"})
    EXPECT_THAT(replacing(other), ThrowsUserError((dir / "rows").string() + " would be replaced")) << other;
}

}  // namespace

}  // namespace stitch
