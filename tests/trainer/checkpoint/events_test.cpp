#include "trainer/checkpoint/events.h"

#include "support/support.h"

namespace stitch {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Events, AResumeLeavesOneLaterFileWithWhatTheLogHolds) {
  const TempDir dir;
  const auto own_file = [&] {
    std::vector<fs::path> found;
    for (const auto& entry : fs::directory_iterator(dir.path())) {
      if (entry.path().extension() == ".stitch" && entry.file_size() > 0) found.push_back(entry);
    }
    EXPECT_EQ(found.size(), 1);
    return found.at(0);
  };
  write_file(dir / "events.out.tfevents.1.another-program", "theirs");
  write_file(dir / "metrics.jsonl", "{\"step\": 0, \"kept\": 1}\n");
  EventFile(dir / "metrics.jsonl").write({{"step", 1}, {"lost", 1}});
  const fs::path killed = own_file();
  EXPECT_THAT(read_file(killed), HasSubstr("lost"));

  const EventFile resumed(dir / "metrics.jsonl");
  EXPECT_GT(own_file(), killed);
  EXPECT_THAT(read_file(own_file()), testing::AllOf(HasSubstr("kept"), Not(HasSubstr("lost"))));
  EXPECT_TRUE(fs::exists(killed));
  EXPECT_EQ(read_file(dir / "events.out.tfevents.1.another-program"), "theirs");
}

TEST(Events, ADamagedLogDoesNotStopTheRun) {
  const TempDir dir;
  write_file(dir / "metrics.jsonl", "{\"step\": 0, \"kep\n");
  EXPECT_NO_THROW(EventFile(dir / "metrics.jsonl").write({{"step", 1}, {"loss", 1}}));
}

}  // namespace
}  // namespace stitch
