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
  token_runs = at::repeat_interleave(at::tensor(counts)).to(device);
  std::vector<int> chunk_ends{0};
  std::vector<int> run_ends{0};
  for (const int64_t count : counts) {
    for (int64_t left = count; left > 0; left -= kChunkTokens)
      chunk_ends.push_back(chunk_ends.back() + static_cast<int>(std::min(left, kChunkTokens)));
    run_ends.push_back(static_cast<int>(chunk_ends.size()) - 1);
  }
  chunk_bounds = at::tensor(chunk_ends).to(device);
  first_chunks = at::tensor(run_ends).to(device);
  bounds = chunk_bounds.index_select(0, first_chunks);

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
