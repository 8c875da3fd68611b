#include "common/gpu_lease.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "common/hash.h"
#include "support/support.h"

namespace stitch {
namespace {

using enum GpuLease::Use;

/// Another process, which holds a lease from its construction until it is killed.
class Holder {
 public:
  Holder(const std::string& uuid, GpuLease::Use use) : pid_(fork()) {
    if (pid_ == 0) {
      const GpuLease lease(uuid, use);
      _exit(raise(SIGSTOP));
    }
    waitpid(pid_, nullptr, WUNTRACED);
  }
  ~Holder() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  }

 private:
  pid_t pid_;
};

class Lease : public testing::Test {
 protected:
  void TearDown() override { fs::remove(GpuLease::folder(uuid_)); }
  const std::string uuid_ = random_token();
};

TEST_F(Lease, TrainersShareAGpu) {
  const Holder trainer(uuid_, training);
  EXPECT_NO_THROW(GpuLease(uuid_, training));
}

TEST_F(Lease, ATimingIsAloneAndAKilledHolderLetsGo) {
  for (const auto& [held, wanted] : {std::pair{timing, timing}, {timing, training}, {training, timing}}) {
    std::optional<Holder> holder(std::in_place, uuid_, held);
    auto turn = std::async(std::launch::async, [this, use = wanted] { const GpuLease lease(uuid_, use); });
    EXPECT_EQ(turn.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
    holder.reset();
    EXPECT_NO_THROW(turn.get());
  }
}

}  // namespace
}  // namespace stitch
