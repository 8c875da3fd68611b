#include <mpi.h>

#include <climits>
#include <thread>

#include "common/error.h"
#include "common/log.h"
#include "common/stopwatch.h"
#include "distributed/backends.h"

namespace stitch {
namespace {

constexpr int64_t kSumElements = 1 << 28;  // MPI counts in ints.

/// A failing MPI call ends the job itself, so no result is checked here.
class MpiCollective : public Collective {
 public:
  MpiCollective(const Launch& launch, MPI_Comm ranks, Timeout timeout)
      : Collective(launch), ranks_(ranks), timeout_(timeout) {}

  std::vector<std::string> gather_bytes(const std::string& bytes) override {
    const int64_t own_size = std::ssize(bytes);
    std::vector<int64_t> sizes(launch().size);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(&own_size, 1, MPI_INT64_T, sizes.data(), 1, MPI_INT64_T, ranks_, &request);
    wait_asleep(request);

    std::vector<std::string> all(launch().size);
    all[launch().rank] = bytes;
    for (int rank = 0; rank < launch().size; ++rank) {
      if (sizes[rank] > INT_MAX) throw Error("rank ", rank, " has over 2 GB to send");
      all[rank].resize(sizes[rank]);
      MPI_Bcast(all[rank].data(), static_cast<int>(sizes[rank]), MPI_BYTE, rank, ranks_);
    }
    return all;
  }

  void all_reduce(const at::Tensor& values) override {
    barrier();
    for (const at::Tensor& part : values.view(-1).split(kSumElements)) {
      MPI_Allreduce(MPI_IN_PLACE, part.data_ptr(), static_cast<int>(part.numel()),
                    part.scalar_type() == at::kByte ? MPI_UINT8_T : MPI_FLOAT, MPI_SUM, ranks_);
    }
  }

  void join_shares(const at::Tensor& values) override {
    barrier();
    for (int rank = 0; rank < launch().size; ++rank) {
      for (const at::Tensor& part : share_of(values, rank, launch().size).split(kSumElements)) {
        MPI_Bcast(part.data_ptr(), static_cast<int>(part.numel()), MPI_FLOAT, rank, ranks_);
      }
    }
  }

  std::unique_ptr<Collective> group(int colour, const Launch& place) override {
    MPI_Comm members = MPI_COMM_NULL;
    MPI_Comm_split(ranks_, colour, place.rank, &members);
    return std::make_unique<MpiCollective>(place, members, timeout_);
  }

  void set_timeout(double seconds) override { timeout_ = Timeout(std::llround(seconds * 1000)); }

  void finish() override {
    barrier();
    ranks_ == MPI_COMM_WORLD ? MPI_Finalize() : MPI_Comm_free(&ranks_);
  }

 private:
  /// MPI's own wait spins, on a core that the other ranks' candidates need.
  void wait_asleep(MPI_Request& request) const {
    const Stopwatch watch;
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
      if (std::chrono::duration<double>(watch.seconds()) > timeout_) {
        throw Error("no word from another rank within run.timeout_s");
      }
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  }

  MPI_Comm ranks_;
  Timeout timeout_;
};

}  // namespace

std::unique_ptr<Collective> mpi_collective(const Launch& launch, Timeout timeout) {
  if (launch.is_on_one_node) {
    // Shared memory will do, and the other transports listen on every interface.
    setenv("OMPI_MCA_pml", "ob1", /*replace=*/0);
    setenv("OMPI_MCA_btl", "self,vader", /*replace=*/0);
  }
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  if (launch.rank == 0 && environment("OMPI_MCA_orte_bound_at_launch")) {
    log::warning("mpirun has bound each rank, and so its builds, to a few cores; pass --bind-to none");
  }
  return std::make_unique<MpiCollective>(launch, MPI_COMM_WORLD, timeout);
}

}  // namespace stitch
