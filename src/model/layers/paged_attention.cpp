#include "model/layers/paged_attention.h"

#include <ATen/cuda/CUDAContextLight.h>

#include "model/device.h"
#include "model/layers/fused.h"

namespace stitch {
namespace {

constexpr int kTasksPerProcessor =
    6;  // Over all key heads. Fewer leave a long tail, and more cost their starts.
constexpr int kFirstPartsAt = 2;
constexpr int kTaskWords = sizeof(kernels::AttentionTask) / sizeof(int);

/// Float32 [2, ..., kv heads, tokens, head_dim] from pages [..., count].
at::Tensor gather(const at::Tensor& cache, const at::Tensor& pages) {
  const at::Tensor found = cache.index_select(0, pages.flatten()).unflatten(0, pages.sizes()).to(at::kFloat);
  return found.movedim({-3, -5}, {0, -3}).flatten(-3, -2);
}

}  // namespace

void store_in_cache(const at::Tensor& cache, const at::Tensor& slots, const at::Tensor& keys,
                    const at::Tensor& values) {
  cache.permute({0, 3, 2, 1, 4})
      .index_put_({at::floor_divide(slots, kPageTokens), slots % kPageTokens}, at::stack({keys, values}, 1));
}

PagedAttention::PagedAttention(const Decoder& decoder, int64_t most_rows, int64_t pages)
    : device_(decoder.device()),
      most_rows_(static_cast<int>(most_rows)),
      limits_{.rows = static_cast<int>(kernels::kMaxTaskQueries /
                                       (decoder.architecture().heads / decoder.architecture().kv_heads))} {
  const Architecture& model = decoder.architecture();
  if (!device_.is_cuda() || decoder.type() != at::kBFloat16 || limits_.rows == 0) return;
  if (!fused::takes_head_dim(model.head_dim) && (model.head_dim != 256 || !is_hopper(device_))) return;
  const int processors = at::cuda::getDeviceProperties(device_.index())->multiProcessorCount;
  const auto for_each_head = [&](int tasks) {
    return std::max(tasks * processors / static_cast<int>(model.kv_heads), 1);
  };
  limits_.wanted = for_each_head(kTasksPerProcessor);
  limits_.at_once = for_each_head(kernels::attention_blocks(static_cast<int>(model.head_dim)));
  tasks_at_ = kFirstPartsAt + most_rows_ + 1;
  const int spare = AttentionPlan::kSpareTasks * most_rows_;
  pages_at_ = tasks_at_ + (limits_.wanted + spare) * kTaskWords;
  table_ = at::zeros({pages_at_ + pages}, at::dtype(at::kInt).device(device_));
  const int64_t parts = int64_t{limits_.wanted} * std::min(limits_.rows, most_rows_) + spare;
  part_outputs_ = at::empty({parts, model.heads, model.head_dim}, at::dtype(at::kFloat).device(device_));
  part_logs_ = part_outputs_.new_empty({parts, model.heads});
}

void PagedAttention::plan(std::span<const PagedGroup> groups) {
  if (is_fused()) {
    const AttentionPlan plan(groups, limits_);
    std::vector<int> words(pages_at_, plan.first_parts.back());
    words[0] = 0;
    words[1] = static_cast<int>(plan.tasks.size());
    std::ranges::copy(plan.first_parts, words.begin() + kFirstPartsAt);
    std::memcpy(&words[tasks_at_], plan.tasks.data(), plan.tasks.size() * sizeof(kernels::AttentionTask));
    words.insert(words.end(), plan.pages.begin(), plan.pages.end());
    table_.narrow(0, 0, std::ssize(words)).copy_(at::tensor(words));
    return;
  }
  plain_groups_.clear();
  for (const PagedGroup& group : groups) {
    size_t most = 0;
    for (const PagedReply& own : group.replies) most = std::max(most, own.pages.size());
    std::vector<int> pages;
    for (const PagedReply& own : group.replies) {
      for (int row = 0; row <= own.drafted; ++row) {
        pages.insert(pages.end(), own.pages.begin(), own.pages.end());
        pages.insert(pages.end(), most - own.pages.size(), 0);
      }
    }
    plain_groups_.push_back({at::tensor(group.prompt.pages).to(device_), group.prompt.tokens,
                             at::tensor(pages).view({group.rows(), -1}).to(device_)});
  }
}

at::Tensor PagedAttention::operator()(const at::Tensor& queries, const at::Tensor& cache,
                                      const at::Tensor& lengths) const {
  if (!is_fused()) return plain(queries, cache, lengths);
  at::Tensor output = at::empty_like(queries);
  int* words = table_.data_ptr<int>();
  fused::run(
      kernels::paged_attention,
      kernels::PagedAttention{.queries = queries.data_ptr(),
                              .cache = cache.data_ptr(),
                              .task_count = words + 1,
                              .tasks = reinterpret_cast<const kernels::AttentionTask*>(words + tasks_at_),
                              .pages = words + pages_at_,
                              .lengths = lengths.data_ptr<int>(),
                              .first_parts = words + kFirstPartsAt,
                              .part_outputs = part_outputs_.data_ptr<float>(),
                              .part_logs = part_logs_.data_ptr<float>(),
                              .counter = words,
                              .output = output.data_ptr(),
                              .rows = fused::size(queries, 0),
                              .heads = fused::size(queries, 1),
                              .kv_heads = fused::size(cache, 1),
                              .head_dim = fused::size(queries, 2)});
  return output;
}

at::Tensor PagedAttention::plain(const at::Tensor& queries, const at::Tensor& cache,
                                 const at::Tensor& lengths) const {
  const at::Tensor all =
      queries.to(at::kFloat).unflatten(1, {cache.size(1), -1}) / std::sqrt(queries.size(2));
  std::vector<at::Tensor> outputs;
  int64_t first = 0;
  for (const auto& [prompt_pages, shared, own_pages] : plain_groups_) {
    const int64_t rows = own_pages.size(0);
    const at::Tensor asked =
        all.narrow(0, first, rows);  // [rows, kv heads, the heads that share each, head_dim]
    const at::Tensor prompt = gather(cache, prompt_pages).narrow(2, 0, shared);
    const at::Tensor own = gather(cache, own_pages);
    // What lies beyond a row's length may be anything, NaN included.
    const at::Tensor beyond =
        at::arange(own.size(3), lengths.options()) >= lengths.narrow(0, first, rows).view({-1, 1, 1, 1});
    const auto with_prompt = [&](const at::Tensor& each, const at::Tensor& matrices) {
      return each.transpose(0, 1)
          .flatten(1, 2)
          .bmm(matrices)
          .unflatten(1, {rows, each.size(2)})
          .transpose(0, 1);
    };
    const at::Tensor shares = at::cat({with_prompt(asked, prompt[0].mT()),
                                       asked.matmul(own[0].mT()).masked_fill_(beyond, -INFINITY)},
                                      3)
                                  .softmax(3);
    outputs.push_back(with_prompt(shares.narrow(3, 0, shared), prompt[1]) +
                      shares.slice(3, shared).matmul(own[1].masked_fill_(beyond.mT(), 0)));
    first += rows;
  }
  return at::cat(outputs).flatten(1, 2).to(queries.scalar_type());
}

}  // namespace stitch
