#include "model/layers/mixer.h"

namespace stitch {

PackedRuns::PackedRuns(const Architecture& architecture, const std::vector<int64_t>& counts,
                       Rotation rotation)
    : counts(counts),
      rotation(std::move(rotation)),
      own_attention(Runs::of_own(counts), this->rotation.sines.device()) {
  if (architecture.recurrent_layers() == 0) return;
  const at::Device device = this->rotation.sines.device();
  delta_rule.emplace(counts, device);
  bounds = at::constant_pad_nd(at::tensor(counts).cumsum(0), {1, 0}).to(device);
  const int64_t tail = architecture.delta_net.taps - 1;
  std::vector<at::Tensor> tails;
  std::vector<at::Tensor> tokens;
  std::vector<at::Tensor> next_tails;
  int64_t end = 0;
  for (const int64_t count : counts) {
    tails.push_back(at::arange(end, end + tail));
    end += tail + count;
    tokens.push_back(at::arange(end - count, end));
    next_tails.push_back(at::arange(end - tail, end));
  }
  tail_places = at::cat(tails).to(device);
  token_places = at::cat(tokens).to(device);
  next_tail_places = at::cat(next_tails).to(device);
}

void PackedRuns::follow(const std::vector<int64_t>& earlier, std::vector<int64_t> following) {
  const at::Device device = rotation.sines.device();
  if (delta_rule) {
    const at::Tensor ends = at::tensor(counts).cumsum(0);
    earlier_runs = at::searchsorted(at::tensor(following).cumsum(0), ends).to(device);
  }
  earlier_attention.emplace(Runs{std::move(following), earlier}, device);
}

}  // namespace stitch
