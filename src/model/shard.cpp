#include "model/shard.h"

namespace stitch {
namespace {

/// The part among zeros, with all its spans or only those that no earlier shard holds.
at::Tensor placed(const Cut& cut, const at::Tensor& part, bool with_copies) {
  at::Tensor whole = part.new_zeros(cut.shape_of_whole(part.sizes()));
  const std::vector<at::Tensor> views = cut.spans_of(part);
  for (size_t i = 0; i < views.size(); ++i) {
    if (const Span& span = cut.spans[i]; with_copies || span.is_first_holder)
      whole.narrow(cut.dimension, span.first, span.count).copy_(views[i]);
  }
  return whole;
}

}  // namespace

at::Tensor Shard::sum(const at::Tensor& term) const {
  if (count() == 1) return term;
  const at::Tensor values = (term.is_cpu() ? term.to(at::kFloat) : term).contiguous();
  if (peers_) peers_->all_reduce(values);
  return values.to(term.scalar_type());
}

at::Tensor Shard::sum_with_gaps(const at::Tensor& term) const {
  const at::Tensor all = sum(term.as_strided({(term.size(0) - 1) * term.stride(0) + term.size(1)}, {1}));
  return all.as_strided(term.sizes(), term.strides());
}

at::Tensor Shard::join(const Cut& cut, const at::Tensor& part) const {
  if (cut.spans.front().holders == count() && part.size(cut.dimension) == cut.whole_size) return part;
  at::Tensor whole = placed(cut, part, /*with_copies=*/false);
  if (peers_) peers_->all_reduce(whole.view(at::kByte));  // A sum of floats would lose the sign of a zero.
  return whole;
}

void Shard::sum_copies(const Cut& cut, const at::Tensor& gradient) const {
  if (cut.is_shared()) cut.take(sum(placed(cut, gradient, /*with_copies=*/true)), gradient);
}

std::vector<double> Shard::gather(double value) const {
  return peers_ ? Json(peers_->gather(value)).get<std::vector<double>>() : std::vector{value};
}

Weights Shard::own_terms(Weights weights) const {
  if (index() == 0) return weights;
  std::erase_if(weights.tensors, [](const auto& entry) { return is_bias_of_sum(entry.first); });
  std::erase_if(weights.gradients, [](const auto& entry) { return has_whole_gradient(entry.first); });
  return weights;
}

std::pair<at::Tensor, at::Tensor> Shard::own_rows(const at::Tensor& tokens) const {
  const at::Tensor rows = tokens - vocabulary().first;
  const at::Tensor own = rows.clamp(0, vocabulary().count - 1);
  return {own, (own != rows).unsqueeze(1)};
}

at::Tensor Shard::embed(const at::Tensor& table, const at::Tensor& tokens, at::ScalarType type) const {
  if (count() == 1) return table.index_select(0, tokens).to(type);
  const auto [rows, lacking] = own_rows(tokens);
  return sum(table.index_select(0, rows).to(type).masked_fill_(lacking, 0));
}

void Shard::embed_backward(const at::Tensor& of_table, const at::Tensor& tokens,
                           const at::Tensor& of_rows) const {
  const auto [rows, lacking] = own_rows(tokens);
  of_table.index_add_(0, rows, of_rows.to(at::kFloat).masked_fill(lacking, 0));
}

}  // namespace stitch
