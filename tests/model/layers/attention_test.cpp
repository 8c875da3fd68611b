#include "model/layers/cudnn_attention.h"
#include "model/layers/paged_attention.h"
#include "support/models.h"

namespace stitch {
namespace {

class Attention : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (IsSkipped()) return;
    select_device(config({}).model, 0);
    at::manual_seed(1);
  }
  static at::Tensor random(at::IntArrayRef shape) { return at::randn(shape).to(GetParam(), at::kBFloat16); }
  static Heads random_heads(int64_t queries, int64_t keys, int64_t heads) {
    return {random({queries, heads, 128}), random({keys, 2, 128}), random({keys, 2, 128})};
  }
};
STITCH_ON_EACH_DEVICE(Attention);

/// By its definition, in float32. `visible` is [queries, keys].
at::Tensor attention_of(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                        const at::Tensor& visible) {
  const auto each = [&](const at::Tensor& shared) {
    return shared.to(at::kFloat).repeat_interleave(queries.size(1) / shared.size(1), 1);
  };
  const at::Tensor scores =
      at::einsum("qhd,khd->hqk", {queries.to(at::kFloat), each(keys)}) / std::sqrt(queries.size(2));
  return at::einsum("hqk,khd->qhd", {scores.masked_fill(~visible, -INFINITY).softmax(2), each(values)});
}

at::Tensor run_numbers(const std::vector<int64_t>& counts) {
  return at::repeat_interleave(at::tensor(counts));
}

TEST_P(Attention, OverOwnTokensAndOverPromptsMergesIntoAttentionOverBoth) {
  const Runs own = Runs::of_own({1, 257, 3, 70});
  const Runs shared{{258, 73}, {131, 1}};
  const Heads replies = random_heads(331, 331, 6);
  const Heads prompts{replies.queries, random({132, 2, 128}), random({132, 2, 128})};
  const PackedAttention first(own, GetParam());
  const PackedAttention second(shared, GetParam());
  const Attended whole = merge(first(replies), second(prompts));
  const at::Tensor upstream = random(whole.output.sizes());
  const Heads of_own = first.backward(replies, whole, upstream);
  const Heads of_shared = second.backward(prompts, whole, upstream);

  const auto leaf = [](const std::vector<at::Tensor>& parts) {
    return at::cat(parts).to(at::kFloat).requires_grad_();
  };
  const Heads all{leaf({replies.queries}), leaf({prompts.keys, replies.keys}),
                  leaf({prompts.values, replies.values})};
  const at::Tensor visible =
      at::cat({run_numbers(shared.queries).unsqueeze(1) == run_numbers(shared.keys),
               (run_numbers(own.queries).unsqueeze(1) == run_numbers(own.keys)).tril()},
              1);
  const at::Tensor expected = attention_of(all.queries, all.keys, all.values, visible.to(GetParam()));
  expected.backward(upstream.to(at::kFloat));
  EXPECT_LT(relative_error(whole.output, expected), 1e-2);
  EXPECT_LT(relative_error(of_own.queries + of_shared.queries, all.queries.grad()), 2e-2);
  EXPECT_LT(relative_error(at::cat({of_shared.keys, of_own.keys}), all.keys.grad()), 2e-2);
  EXPECT_LT(relative_error(at::cat({of_shared.values, of_own.values}), all.values.grad()), 2e-2);
}

TEST_P(Attention, OfLongRunsByCudnnMatchesThePlainTwin) {
  if (!on_gpu()) GTEST_SKIP() << "cuDNN runs only on a GPU";
  for (const Runs& runs :
       {Runs{{4001, 3999}, {1999, 2048}}, Runs::of_own({3903, 4096}), Runs{{4001}, {1777}}}) {
    const auto total = [](const std::vector<int64_t>& counts) {
      return std::reduce(counts.begin(), counts.end());
    };
    const Heads halves = random_heads(total(runs.queries), total(runs.keys), 32);
    if (!cudnn_pays(halves.queries, runs)) GTEST_SKIP() << "cuDNN is used only on Hopper";
    const Heads floats{halves.queries.to(at::kFloat), halves.keys.to(at::kFloat),
                       halves.values.to(at::kFloat)};
    const PackedAttention attention(runs, GetParam());
    const Attended actual = attention(halves);
    const Attended expected = attention(floats);
    EXPECT_LT(relative_error(actual.output, expected.output), 1e-2);
    EXPECT_LT(relative_error(actual.logs, expected.logs), 1e-4);
    const at::Tensor upstream = random(actual.output.sizes());
    const Heads ours = attention.backward(halves, actual, upstream);
    const Heads theirs = attention.backward(floats, expected, upstream.to(at::kFloat));
    for (const auto part : {&Heads::queries, &Heads::keys, &Heads::values}) {
      EXPECT_LT(relative_error(ours.*part, theirs.*part), 2e-2);
      EXPECT_TRUE((ours.*part).is_contiguous());
    }
  }
}

/// Groups of these prompt lengths and rows, with random lengths and drafts, on shuffled pages from 1 on.
std::vector<PagedGroup> paged_groups(const std::vector<std::pair<int64_t, int>>& shapes, size_t pages,
                                     Random& random) {
  std::vector<size_t> free = random.permutation(pages - 1);
  const auto list = [&](int64_t tokens) {
    PageList made{.tokens = tokens};
    for (; std::ssize(made.pages) < pages_for(tokens); free.pop_back())
      made.pages.push_back(static_cast<int>(free.back()) + 1);
    return made;
  };
  std::vector<PagedGroup> groups;
  for (const auto& [prompt, rows] : shapes) {
    groups.push_back({list(prompt)});
    for (int left = rows; left > 0; left -= 1 + groups.back().replies.back().drafted) {
      const int drafted = random.below(3) == 0 ? static_cast<int>(random.below(left)) : 0;
      groups.back().replies.push_back({list(1 + drafted + static_cast<int64_t>(random.below(300))), drafted});
    }
  }
  return groups;
}

TEST_P(Attention, PagedSeesItsPromptAndItsOwnTokensAndNothingElse) {
  constexpr int64_t kPages = 200;
  constexpr int64_t kRows = 31;
  // With many key heads a plan has few tasks, and so long ones.
  for (const auto& sizes : std::vector<std::array<int64_t, 3>>{{256, 24, 4},
                                                               {128, 8, 2},
                                                               {128, 96, 96},
                                                               {128, 16, 2},
                                                               {64, 9, 3},
                                                               {32, 7, 1},
                                                               {16, 4, 2},
                                                               {24, 4, 2}}) {
    const int64_t width = sizes[0];
    const int64_t heads = sizes[1];
    const int64_t kv_heads = sizes[2];
    SCOPED_TRACE(cat(width, " ", heads));
    Architecture model = tiny_model().architecture;
    std::tie(model.head_dim, model.heads, model.kv_heads) = std::tie(width, heads, kv_heads);
    const Decoder decoder(model, select_device(config({}).model, 0), at::kBFloat16);
    Random numbers(width);
    const auto groups = paged_groups({{1031, 8}, {0, 2}, {64, 1}, {65, 20}}, kPages, numbers);
    const at::Tensor cache =
        at::full({kPages, kv_heads, 2, kPageTokens, width}, NAN, at::dtype(at::kBFloat16).device(GetParam()));
    const auto fill = [&](const PageList& list, int64_t tokens) {
      const at::Tensor places = at::arange(tokens);
      const at::Tensor slots =
          at::tensor(list.pages).index({at::floor_divide(places, kPageTokens)}) * kPageTokens +
          places % kPageTokens;
      at::Tensor both = random({2, tokens, kv_heads, width});
      store_in_cache(cache, slots.to(GetParam()), both[0], both[1]);
      return both;
    };

    const at::Tensor queries = 2 * random({kRows, heads, width});
    std::vector<int> lengths;
    std::vector<at::Tensor> expected;
    for (const PagedGroup& group : groups) {
      const at::Tensor prompt = fill(group.prompt, group.prompt.tokens);
      for (const PagedReply& own : group.replies) {
        const int64_t unused = own.drafted > 0 ? 0 : static_cast<int64_t>(numbers.below(70));
        const int64_t longest = std::max<int64_t>(own.tokens - unused, 1);
        const at::Tensor all = at::cat({prompt, fill(own, longest)}, 1);
        for (int64_t length = longest - own.drafted; length <= longest; ++length) {
          const at::Tensor query = queries.narrow(0, std::ssize(lengths), 1);
          lengths.push_back(static_cast<int>(length));
          const at::Tensor seen = all.narrow(1, 0, group.prompt.tokens + length);
          expected.push_back(
              attention_of(query, seen[0], seen[1], at::ones({1}, at::dtype(at::kBool).device(GetParam()))));
        }
      }
    }
    PagedAttention attention(decoder, kRows, kPages);
    EXPECT_EQ(attention.is_fused(), on_gpu() && width != 24 && (width != 256 || is_hopper(decoder.device())));
    attention.plan(groups);
    for (int call = 0; call < 2; ++call) {
      const at::Tensor actual = attention(queries, cache, at::tensor(lengths).to(GetParam()));
      for (int64_t row = 0; row < kRows; ++row)
        ASSERT_LT(relative_error(actual[row], expected[row][0]), 8e-3) << row;
    }
  }
}

TEST(AttentionPlan, CoversEachRowsTokensOnceAndReadsWhatRowsShareOnceForAll) {
  Random random(3);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::pair<int64_t, int>> shapes(1 + random.below(4));
    for (auto& [prompt, rows] : shapes)
      std::tie(prompt, rows) = std::pair(random.below(3) * random.below(1500), 1 + random.below(12));
    const auto groups = paged_groups(shapes, 600, random);
    const int wanted = 1 + static_cast<int>(random.below(40));
    const AttentionPlan plan(groups, {wanted, 1 + trial % wanted, 8});

    const size_t rows = plan.first_parts.size() - 1;
    std::vector<int64_t> lengths;
    for (const PagedGroup& group : groups) {
      for (const PagedReply& own : group.replies) {
        for (int after = own.drafted; after >= 0; --after) lengths.push_back(own.tokens - after);
      }
    }
    ASSERT_EQ(lengths.size(), rows);
    std::vector<std::multiset<int64_t>> seen(rows);
    std::map<int, int> reads;
    std::set<int> parts;
    for (const kernels::AttentionTask& task : plan.tasks) {
      ASSERT_LE(task.rows, 8);
      for (int token = 0; token < task.end - task.start; token += kPageTokens)
        ++reads[plan.pages.at(task.first_page + token / kPageTokens)];
      for (int row = task.first_row; row < task.first_row + task.rows; ++row) {
        ASSERT_LT(plan.first_parts[row] + task.part, plan.first_parts[row + 1]);
        ASSERT_TRUE(parts.insert(plan.first_parts[row] + task.part).second);
        const int64_t end = task.own != 0 ? std::min<int64_t>(task.end, lengths[row]) : task.end;
        for (int token = 0; token < end - task.start; ++token) {
          seen[row].insert(plan.pages[task.first_page + token / kPageTokens] * kPageTokens +
                           token % kPageTokens);
        }
      }
    }
    EXPECT_EQ(std::ssize(parts), plan.first_parts.back());
    EXPECT_LE(plan.tasks.size(), wanted + AttentionPlan::kSpareTasks * rows);
    EXPECT_LE(parts.size(), wanted * std::min<size_t>(8, rows) + AttentionPlan::kSpareTasks * rows);
    size_t row = 0;
    for (const PagedGroup& group : groups) {
      for (const int page : group.prompt.pages) EXPECT_EQ(reads[page], group.rows() > 8 ? 2 : 1);
      for (const PagedReply& own : group.replies) {
        for (int64_t page = 0; page + 2 < std::ssize(own.pages); ++page)
          EXPECT_EQ(reads[own.pages[page]], own.drafted >= 8 ? 2 : 1);
        for (const size_t last = row + own.drafted; row <= last; ++row) {
          std::multiset<int64_t> slots;
          for (const PageList& list : {group.prompt, PageList{own.pages, lengths[row]}}) {
            for (int64_t i = 0; i < list.tokens; ++i)
              slots.insert(list.pages[i / kPageTokens] * kPageTokens + i % kPageTokens);
          }
          ASSERT_EQ(seen[row], slots);
        }
      }
    }
  }
}

}  // namespace
}  // namespace stitch
