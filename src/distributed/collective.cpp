#include "distributed/collective.h"

#include "distributed/backends.h"

namespace stitch {
namespace {

class Alone : public Collective {
 public:
  using Collective::Collective;
  std::vector<std::string> gather_bytes(const std::string& bytes) override { return {bytes}; }
  void all_reduce(const at::Tensor& /*values*/) override {}
  void join_shares(const at::Tensor& /*values*/) override {}
  void finish() override {}
  std::unique_ptr<Collective> group(int /*colour*/, const Launch& place) override {
    return std::make_unique<Alone>(place);
  }
};

}  // namespace

std::vector<Json> Collective::gather(const Json& value) {
  // CBOR keeps NaN, infinity and every byte of a text, which JSON's own spelling does not.
  std::string bytes;
  Json::to_cbor(value, bytes);
  std::vector<Json> values;
  for (const std::string& theirs : gather_bytes(bytes)) values.push_back(Json::from_cbor(theirs));
  return values;
}

std::unique_ptr<Collective> Collective::split(int colour) {
  const std::vector<Json> colours = gather(colour);
  Launch place = launch_;
  place.rank = static_cast<int>(std::count(colours.begin(), colours.begin() + launch_.rank, colour));
  place.size = static_cast<int>(std::count(colours.begin(), colours.end(), colour));
  return place.size == 1 ? std::make_unique<Alone>(place) : group(colour, place);
}

at::Tensor share_of(const at::Tensor& values, int64_t rank, int64_t ranks) {
  return values.slice(0, values.numel() * rank / ranks, values.numel() * (rank + 1) / ranks);
}

std::unique_ptr<Collective> join_job(const Launch& launch, at::Device device, double timeout_s) {
  return join_job(
      launch, [device](Collective&) { return device; }, timeout_s, timeout_s);
}

std::unique_ptr<Collective> join_job(const Launch& launch,
                                     const std::function<at::Device(Collective&)>& prepare, double timeout_s,
                                     double join_timeout_s) {
  if (launch.launcher == Launcher::none) {
    auto alone = std::make_unique<Alone>(launch);
    prepare(*alone);
    return alone;
  }
  const Timeout timeout(std::llround(timeout_s * 1000));
  StorePtr store = launch.launcher == Launcher::mpirun
                       ? nullptr
                       : open_store(launch, Timeout(std::llround(join_timeout_s * 1000)));
  if (store) store->setTimeout(timeout);
  // torchrun's store listens on every interface, so it only tells the ranks where their own is.
  if (store && launch.store_is_running && launch.is_on_one_node)
    store = start_store(*store_collective(launch, store), timeout);
  std::unique_ptr<Collective> host =
      store ? store_collective(launch, store) : mpi_collective(launch, timeout);
  const at::Device device = prepare(*host);
  if (!device.is_cuda()) return host;
  if (!store) store = start_store(*host, timeout);
  return nccl_collective(std::move(host), store, device, timeout);
}

}  // namespace stitch
