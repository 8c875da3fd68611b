#include "model/layers/attention.h"

#include <algorithm>

#include "model/layers/cudnn_attention.h"
#include "model/layers/fused.h"

namespace stitch {
namespace {

constexpr int64_t kPlainQueries = 256;  // Whose scores the plain twin holds at once.

bool flash_applies(const at::Tensor& queries) {
  return fused::is_half(queries) && queries.size(2) % 8 == 0 && queries.size(2) <= 256;
}

/// 0, then the running totals, as flash attention takes them.
at::Tensor starts(const std::vector<int64_t>& counts, at::Device device) {
  return at::constant_pad_nd(at::tensor(counts).cumsum(0), {1, 0}).to(device, at::kInt);
}

/// Flash attention lays its results out in another way if no run has a second query.
int64_t longest(const std::vector<int64_t>& counts) { return std::max<int64_t>(std::ranges::max(counts), 2); }

/// [tokens, heads, ...] as float32 [kv heads, tokens, the heads that share each, ...].
at::Tensor by_key_head(const at::Tensor& tensor, int64_t kv_heads) {
  return tensor.unflatten(1, {kv_heads, -1}).transpose(0, 1).to(at::kFloat).contiguous();
}

at::Tensor by_token(const at::Tensor& tensor) { return tensor.transpose(0, 1).flatten(1, 2); }

/// Some queries of a run, and the keys that they see.
struct Block {
  int64_t first_query;
  int64_t queries;
  int64_t first_key;
  int64_t keys;

  /// Of tensors that `by_key_head` has made, as batches of matrices.
  at::Tensor of_queries(const at::Tensor& all) const {
    return all.narrow(1, first_query, queries).flatten(1, 2);
  }
  at::Tensor of_keys(const at::Tensor& all) const { return all.narrow(1, first_key, keys).flatten(1, 2); }
};

/// The plain twin, which takes a block at a time.
class Plain {
 public:
  Plain(const Heads& heads, const Runs& runs)
      : kv_heads_(heads.keys.size(1)),
        scale_(1 / std::sqrt(heads.keys.size(2))),
        queries_(by_key_head(heads.queries, kv_heads_) * scale_),
        keys_(by_key_head(heads.keys, kv_heads_)),
        values_(by_key_head(heads.values, kv_heads_)) {
    for (int64_t run = 0, query = 0, key = 0; run < std::ssize(runs.queries); ++run) {
      for (int64_t done = 0; done < runs.queries[run]; done += kPlainQueries) {
        const int64_t count = std::min(kPlainQueries, runs.queries[run] - done);
        blocks_.push_back({query + done, count, key, runs.causal ? done + count : runs.keys[run]});
      }
      query += runs.queries[run];
      key += runs.keys[run];
    }
    const int64_t side = std::min(kPlainQueries, std::ranges::max(runs.queries));
    if (runs.causal)
      mask_ = queries_.new_full({side, side}, -INFINITY).triu_(1).repeat_interleave(queries_.size(2), 0);
  }

  Attended forward() const {
    const at::Tensor output = at::empty_like(queries_);
    const at::Tensor logs = at::empty_like(queries_.select(3, 0));
    for (const Block& block : blocks_) {
      const at::Tensor all = scores(block);
      const at::Tensor shares = all.softmax(2);
      block.of_queries(logs).copy_(all.amax(2) - shares.amax(2).log_());
      block.of_queries(output).copy_(shares.bmm(block.of_keys(values_)));
    }
    return {by_token(output), by_token(logs)};
  }

  Heads backward(const Attended& whole, const at::Tensor& gradient) const {
    const at::Tensor outer = by_key_head(gradient, kv_heads_);
    const at::Tensor logs = by_key_head(whole.logs.unsqueeze(2), kv_heads_);
    const at::Tensor along = (outer * by_key_head(whole.output, kv_heads_)).sum(3, /*keepdim=*/true);
    const Heads result{at::empty_like(queries_), at::zeros_like(keys_), at::zeros_like(values_)};
    for (const Block& block : blocks_) {
      const at::Tensor shares = scores(block).sub_(block.of_queries(logs)).exp_();
      const at::Tensor own = block.of_queries(outer);
      const at::Tensor of_scores =
          own.bmm(block.of_keys(values_).mT()).sub_(block.of_queries(along)).mul_(shares);
      block.of_queries(result.queries).copy_(of_scores.bmm(block.of_keys(keys_)));
      block.of_keys(result.keys).add_(of_scores.mT().bmm(block.of_queries(queries_)));
      block.of_keys(result.values).add_(shares.mT().bmm(own));
    }
    return {by_token(result.queries.mul_(scale_)), by_token(result.keys), by_token(result.values)};
  }

 private:
  at::Tensor scores(const Block& block) const {
    at::Tensor all = block.of_queries(queries_).bmm(block.of_keys(keys_).mT());
    if (mask_.defined()) {
      all.narrow(2, -block.queries, block.queries)
          .add_(mask_.narrow(0, 0, all.size(1)).narrow(1, 0, block.queries));
    }
    return all;
  }

  int64_t kv_heads_;
  double scale_;
  at::Tensor queries_;
  at::Tensor keys_;
  at::Tensor values_;
  at::Tensor mask_;
  std::vector<Block> blocks_;
};

}  // namespace

Attended merge(const Attended& first, const Attended& second) {
  const at::Tensor shares = (second.logs - first.logs).sigmoid_().contiguous();
  if (flash_applies(first.output)) {
    fused::run(kernels::blend, first.output.data_ptr(), second.output.data_ptr(), shares.data_ptr<float>(),
               shares.numel(), fused::size(first.output, 2));
  } else {
    first.output.addcmul_(second.output - first.output, shares.unsqueeze(2));
  }
  return {first.output, at::logaddexp(first.logs, second.logs)};
}

PackedAttention::PackedAttention(Runs runs, at::Device device)
    : runs_(std::move(runs)),
      query_starts_(starts(runs_.queries, device)),
      key_starts_(starts(runs_.keys, device)) {}

Attended PackedAttention::operator()(const Heads& heads) const {
  if (!flash_applies(heads.queries)) {
    const auto [output, logs] = Plain(heads, runs_).forward();
    return {output.to(heads.queries.scalar_type()).contiguous(), logs};
  }
  if (cudnn_pays(heads.queries, runs_)) return cudnn_attention(heads, runs_);
  const auto results = at::_flash_attention_forward(
      heads.queries, heads.keys, heads.values, query_starts_, key_starts_, longest(runs_.queries),
      longest(runs_.keys), /*dropout_p=*/0, runs_.causal, /*return_debug_mask=*/false);
  return {std::get<0>(results), std::get<1>(results).t()};
}

Heads PackedAttention::backward(const Heads& heads, const Attended& whole, const at::Tensor& gradient) const {
  if (!flash_applies(heads.queries)) {
    const auto [queries, keys, values] = Plain(heads, runs_).backward(whole, gradient);
    const auto dense = [&](const at::Tensor& part) { return part.to(gradient.scalar_type()).contiguous(); };
    return {dense(queries), dense(keys), dense(values)};
  }
  if (cudnn_pays(heads.queries, runs_)) return cudnn_attention_backward(heads, runs_, whole, gradient);
  const at::Tensor no_dropout = at::empty({2}, gradient.options().dtype(at::kUInt64));
  const auto [queries, keys, values] = at::_flash_attention_backward(
      gradient, heads.queries, heads.keys, heads.values, whole.output, whole.logs.t().contiguous(),
      query_starts_, key_starts_, longest(runs_.queries), longest(runs_.keys), /*dropout_p=*/0, runs_.causal,
      no_dropout, no_dropout);
  return {queries, keys, values};
}

}  // namespace stitch
