#include "sandbox/build/build_cache.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/random.h"
#include "support/support.h"

namespace stitch {
namespace {

TEST(BuildCache, DropsWhatWasUsedLeastRecently) {
  const TempDir folder;
  const Build build{.ok = true, .content = std::string(300'000, 'x'), .fast = true};
  BuildCache first(folder.path(), 1 << 20);
  BuildCache second(folder.path(), 1 << 20);
  int age = 3;
  for (const char* key : {"a", "b", "c"}) {
    first.put(key, build);
    fs::last_write_time(folder / key, fs::file_time_type::clock::now() - std::chrono::hours(age--));
  }
  const Build found = second.find("a").value_or(Build{});
  EXPECT_TRUE(found.ok && found.fast && found.cached && found.content == build.content);
  second.put("d", build);
  EXPECT_FALSE(first.find("b"));
  for (const char* key : {"a", "c", "d"}) EXPECT_TRUE(first.contains(key)) << key;
}

TEST(BuildCache, RemovesPartialFilesOnceTheyAreAbandoned) {
  const TempDir folder;
  for (const char* name : {"old.partial", "new.partial"}) write_file(folder / name, "half");
  fs::last_write_time(folder / "old.partial", fs::file_time_type::clock::now() - std::chrono::hours(1));
  const BuildCache cache(folder.path(), 1 << 20);
  EXPECT_FALSE(fs::exists(folder / "old.partial"));
  EXPECT_TRUE(fs::exists(folder / "new.partial"));
}

TEST(BuildCache, EntriesAreWholeWheneverItsWritersAreKilled) {
  constexpr size_t kBytes = 200'000;
  const TempDir folder;
  const auto start_writer = [&] {
    const pid_t pid = fork();
    if (pid != 0) return pid;
    BuildCache cache(folder.path(), 1 << 20);
    for (size_t i = 0;; ++i) {
      const char letter = static_cast<char>('a' + i % 8);
      cache.put({letter}, {.ok = true, .content = std::string(kBytes, letter)});
    }
  };
  const BuildCache cache(folder.path(), 1 << 20);
  Random random(11);
  int found = 0;
  for (int round = 0; round < 40; ++round) {
    const std::vector<pid_t> writers{start_writer(), start_writer()};
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(30'000)));
    for (const pid_t pid : writers) {
      ASSERT_GT(pid, 0);
      kill(pid, SIGKILL);
      waitpid(pid, nullptr, 0);
    }
    for (char letter = 'a'; letter < 'i'; ++letter) {
      if (!cache.contains({letter})) continue;
      ++found;
      EXPECT_TRUE(cache.find({letter}).value_or(Build{}).content == std::string(kBytes, letter));
    }
  }
  EXPECT_GT(found, 0);
}

}  // namespace
}  // namespace stitch
