#include "model/layers/cudnn_attention.h"

#include <numeric>

#include "model/device.h"

namespace stitch {
namespace {

constexpr double kLeastFlops = 3e10;  // Of a run's forward pass, on average.
constexpr int64_t kLeastTokens = 128;

/// Silences PyTorch while it lives, which calls rounded lengths experimental.
class Quiet : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}

  c10::WarningUtils::WarningHandlerGuard guard_{this};
};

/// Each run of [tokens, heads, head_dim] as a batch of one.
std::vector<at::Tensor> batches(const at::Tensor& packed, const std::vector<int64_t>& counts) {
  std::vector<at::Tensor> runs = packed.split_with_sizes(counts);
  for (at::Tensor& run : runs) run = run.unsqueeze(0).transpose(1, 2);
  return runs;
}

at::Tensor packed(std::vector<at::Tensor> runs) {
  for (at::Tensor& run : runs) run = run[0].transpose(0, 1);
  return runs.size() == 1 ? runs.front() : at::cat(runs);
}

}  // namespace

bool cudnn_pays(const at::Tensor& queries, const Runs& runs) {
  const auto pairs = static_cast<double>(
      std::inner_product(runs.queries.begin(), runs.queries.end(), runs.keys.begin(), int64_t{0}));
  const double flops = (runs.causal ? 2 : 4) * pairs * static_cast<double>(queries.size(1) * queries.size(2));
  return flops >= kLeastFlops * static_cast<double>(runs.keys.size()) && queries.size(2) == 128 &&
         std::min(std::ranges::min(runs.queries), std::ranges::min(runs.keys)) >= kLeastTokens &&
         is_hopper(queries.device());
}

Attended cudnn_attention(const Heads& heads, const Runs& runs) {
  const Quiet quiet;
  const auto queries = batches(heads.queries, runs.queries);
  const auto keys = batches(heads.keys, runs.keys);
  const auto values = batches(heads.values, runs.keys);
  std::vector<at::Tensor> outputs;
  std::vector<at::Tensor> logs;
  for (size_t i = 0; i < queries.size(); ++i) {
    const auto results = at::_scaled_dot_product_cudnn_attention(queries[i], keys[i], values[i], std::nullopt,
                                                                 /*compute_log_sumexp=*/true, 0, runs.causal);
    outputs.push_back(std::get<0>(results));
    logs.push_back(std::get<1>(results));
  }
  return {packed(outputs), packed(logs).squeeze(2)};
}

Heads cudnn_attention_backward(const Heads& heads, const Runs& runs, const Attended& whole,
                               const at::Tensor& gradient) {
  const Quiet quiet;
  const auto outer = batches(gradient, runs.queries);
  const auto outputs = batches(whole.output, runs.queries);
  const auto logs = batches(whole.logs.contiguous().unsqueeze(2), runs.queries);
  auto queries = batches(heads.queries, runs.queries);
  auto keys = batches(heads.keys, runs.keys);
  auto values = batches(heads.values, runs.keys);
  const at::Tensor no_dropout = at::empty({}, gradient.options().dtype(at::kLong));
  for (size_t i = 0; i < queries.size(); ++i) {
    std::tie(queries[i], keys[i], values[i]) = at::_scaled_dot_product_cudnn_attention_backward(
        outer[i], queries[i], keys[i], values[i], outputs[i], logs[i], no_dropout, no_dropout, {}, {}, {},
        runs.queries[i], runs.keys[i], 0, runs.causal);
  }
  return {packed(queries), packed(keys), packed(values)};
}

}  // namespace stitch
