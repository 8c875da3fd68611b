#include "model/layers/delta_rule.h"

#include <numeric>

namespace stitch {

at::Tensor delta_step(const DeltaInputs& inputs, const at::Tensor& all_states, const at::Tensor& places) {
  const at::Tensor states = all_states.index_select(0, places);
  const auto read = [&](const at::Tensor& with) { return with.unsqueeze(2).matmul(states).squeeze(2); };
  states.mul_(inputs.log_decays.exp().unsqueeze(2).unsqueeze(3));
  const at::Tensor change = (inputs.values - read(inputs.keys)) * inputs.betas.unsqueeze(2);
  states.addcmul_(inputs.keys.unsqueeze(3), change.unsqueeze(2));
  all_states.index_copy_(0, places, states);
  return read(inputs.queries);
}

ChunkedDeltaRule::ChunkedDeltaRule(const std::vector<int64_t>& counts, at::Device device) {
  std::vector<int64_t> by_length(counts.size());
  std::iota(by_length.begin(), by_length.end(), 0);
  std::ranges::stable_sort(by_length, std::greater(), [&](int64_t run) { return counts[run]; });
  std::vector<int64_t> ranks(counts.size());
  for (int64_t rank = 0; rank < std::ssize(counts); ++rank) ranks[by_length[rank]] = rank;

  std::vector<int64_t> first_chunks;
  for (int64_t done = 0; done < counts[by_length.front()]; done += kChunkTokens) {
    first_chunks.push_back(chunks_);
    chunks_ +=
        runs_at_.emplace_back(std::ranges::count_if(counts, [&](int64_t count) { return count > done; }));
  }
  std::vector<int64_t> places;
  for (size_t run = 0; run < counts.size(); ++run) {
    for (int64_t i = 0; i < counts[run]; ++i)
      places.push_back((first_chunks[i / kChunkTokens] + ranks[run]) * kChunkTokens + i % kChunkTokens);
  }
  by_length_ = at::tensor(by_length).to(device);
  ranks_ = at::tensor(ranks).to(device);
  places_ = at::tensor(places).to(device);
}

at::Tensor ChunkedDeltaRule::in_chunks(const at::Tensor& tokens) const {
  std::vector<int64_t> shape = tokens.sizes().vec();
  shape[0] = chunks_ * kChunkTokens;
  return tokens.new_zeros(shape)
      .index_put_({places_}, tokens)
      .unflatten(0, {-1, kChunkTokens})
      .transpose(1, 2)
      .contiguous();
}

DeltaOutputs ChunkedDeltaRule::operator()(const DeltaInputs& inputs, const at::Tensor& states) const {
  const at::Tensor queries = in_chunks(inputs.queries);
  const at::Tensor keys = in_chunks(inputs.keys);
  const at::Tensor betas = in_chunks(inputs.betas).unsqueeze(3);
  const at::Tensor logs = in_chunks(inputs.log_decays).unsqueeze(3);
  // From token j to token i. These are sums of their own, since differences of running sums would cancel.
  const at::Tensor decays = logs.expand({-1, -1, -1, kChunkTokens}).tril(-1).cumsum(2).exp().tril();
  const at::Tensor from_start = logs.cumsum(2).exp();
  const at::Tensor to_end = decays.select(2, -1).unsqueeze(3);

  // What each token adds to the state is `fresh`, less `recalled` times the state at its chunk's start.
  const at::Tensor identity = at::eye(kChunkTokens, keys.options());
  const at::Tensor solver =
      at::linalg_solve_triangular(keys.matmul(keys.mT()) * decays * betas, identity,
                                  /*upper=*/false, /*left=*/true, /*unitriangular=*/true) *
      betas.mT();
  const auto in_turns = [&](const at::Tensor& all) { return all.split_with_sizes(runs_at_); };
  const auto fresh = in_turns(solver.matmul(in_chunks(inputs.values)));
  const auto recalled = in_turns((solver * from_start.mT()).matmul(keys));
  const auto lasting_keys = in_turns((keys * to_end).mT());
  const auto whole_decays = in_turns(from_start.select(2, -1).unsqueeze(3));
  const auto faded_queries = in_turns(queries * from_start);

  at::Tensor state = states.index_select(0, by_length_);
  std::vector<at::Tensor> changes;
  std::vector<at::Tensor> read;
  std::vector<at::Tensor> ended;
  for (size_t turn = 0; turn < runs_at_.size(); ++turn) {
    if (runs_at_[turn] < state.size(0)) {
      const auto parts = state.split_with_sizes({runs_at_[turn], state.size(0) - runs_at_[turn]});
      state = parts[0];
      ended.push_back(parts[1]);
    }
    read.push_back(faded_queries[turn].matmul(state));
    changes.push_back(fresh[turn] - recalled[turn].matmul(state));
    state = at::addcmul(lasting_keys[turn].matmul(changes.back()), whole_decays[turn], state);
  }
  ended.push_back(state);
  std::ranges::reverse(ended);
  const at::Tensor outputs = at::cat(read) + (queries.matmul(keys.mT()) * decays).matmul(at::cat(changes));
  return {outputs.transpose(1, 2).flatten(0, 1).index_select(0, places_),
          at::cat(ended).index_select(0, ranks_)};
}

}  // namespace stitch
