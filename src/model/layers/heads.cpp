#include "model/layers/heads.h"

#include "model/layers/fused.h"
#include "model/layers/paged_attention.h"

namespace stitch {
namespace {

Heads views_of(const HeadSplitter& splitter, const at::Tensor& joined) {
  const auto parts = joined.unflatten(1, {-1, splitter.head_dim})
                         .split_with_sizes({splitter.heads, splitter.kv_heads, splitter.kv_heads}, 1);
  return {parts[0], parts[1], parts[2]};
}

at::Tensor rotated(const at::Tensor& heads, const Rotation& rotation, int direction) {
  const int64_t pairs = rotation.cosines.size(2);
  const auto halves = heads.split_with_sizes({pairs, pairs, heads.size(-1) - 2 * pairs}, -1);
  return at::cat({at::addcmul(halves[0] * rotation.cosines, halves[1], rotation.sines, -direction),
                  at::addcmul(halves[1] * rotation.cosines, halves[0], rotation.sines, direction), halves[2]},
                 -1);
}

bool is_fused(const HeadSplitter& splitter, const at::Tensor& projected, const Rotation& rotation) {
  return fused::takes(projected) && (fused::takes_head_dim(splitter.head_dim) || splitter.head_dim == 256) &&
         rotation.cosines.size(2) % kernels::kVector == 0;
}

kernels::Heads describe(const HeadSplitter& splitter, const at::Tensor& projected, const Rotation& rotation) {
  return {.projected = fused::rows(projected),
          .query_weight = fused::data(splitter.query_norm.weight.value),
          .key_weight = fused::data(splitter.key_norm.weight.value),
          .epsilon = static_cast<float>(splitter.query_norm.epsilon),
          .offset = static_cast<float>(splitter.query_norm.offset),
          .cosines = rotation.cosines.data_ptr<float>(),
          .sines = rotation.sines.data_ptr<float>(),
          .pairs = fused::size(rotation.cosines, 2),
          .tokens = fused::size(projected, 0),
          .heads = static_cast<int>(splitter.heads),
          .kv_heads = static_cast<int>(splitter.kv_heads),
          .head_dim = static_cast<int>(splitter.head_dim)};
}

}  // namespace

Heads HeadSplitter::operator()(const at::Tensor& projected, const Rotation& rotation) const {
  if (is_fused(*this, projected, rotation)) {
    const auto dense = [&](int64_t count) {
      return projected.new_empty({projected.size(0), count, head_dim});
    };
    Heads result{dense(heads), dense(kv_heads), dense(kv_heads)};
    const kernels::KvPlaces places{.keys = result.keys.data_ptr(),
                                   .values = result.values.data_ptr(),
                                   .page_stride = kernels::kPageTokens * kv_heads * head_dim,
                                   .head_stride = head_dim,
                                   .token_stride = kv_heads * head_dim};
    fused::run(kernels::split_heads, describe(*this, projected, rotation), result.queries.data_ptr(), places);
    return result;
  }
  const auto prepared = [&](const at::Tensor& raw, const Norm& norm) {
    return rotated(norm.weight.value.defined() ? norm.plain(raw) : raw, rotation, 1).to(raw.scalar_type());
  };
  const Heads raw = views_of(*this, projected);
  return {prepared(raw.queries, query_norm), prepared(raw.keys, key_norm),
          raw.values.clone(at::MemoryFormat::Contiguous)};
}

at::Tensor HeadSplitter::into_cache(const at::Tensor& projected, const Rotation& rotation,
                                    const at::Tensor& cache, const at::Tensor& slots) const {
  if (!is_fused(*this, projected, rotation)) {
    const Heads all = (*this)(projected, rotation);
    store_in_cache(cache, slots, all.keys, all.values);
    return all.queries;
  }
  at::Tensor queries = projected.new_empty({projected.size(0), heads, head_dim});
  const kernels::KvPlaces places{.keys = cache.data_ptr(),
                                 .values = cache.select(2, 1).data_ptr(),
                                 .slots = slots.data_ptr<int>(),
                                 .page_stride = cache.stride(0),
                                 .head_stride = cache.stride(1),
                                 .token_stride = head_dim};
  fused::run(kernels::split_heads, describe(*this, projected, rotation), queries.data_ptr(), places);
  return queries;
}

void HeadSplitter::backward(const at::Tensor& projected, const Rotation& rotation, const Heads& gradients,
                            const at::Tensor& more_queries, const at::Tensor& result) const {
  if (is_fused(*this, projected, rotation) && fused::takes(result) && !query_norm.weight.gradient.defined()) {
    const kernels::HeadGradients dense{gradients.queries.data_ptr(), fused::data(more_queries),
                                       gradients.keys.data_ptr(), gradients.values.data_ptr()};
    return fused::run(kernels::split_heads_backward, describe(*this, projected, rotation), dense,
                      fused::rows(result));
  }
  const auto undone = [&](const at::Tensor& gradient, const at::Tensor& raw, const Norm& norm) {
    const at::Tensor inner = rotated(gradient, rotation, -1);
    return norm.weight.value.defined() ? norm.plain_backward(raw, inner) : inner;
  };
  const Heads raw = views_of(*this, projected);
  const Heads into = views_of(*this, result);
  into.queries.copy_(undone(more_queries.defined() ? gradients.queries + more_queries : gradients.queries,
                            raw.queries, query_norm));
  into.keys.copy_(undone(gradients.keys, raw.keys, key_norm));
  into.values.copy_(gradients.values);
}

}  // namespace stitch
