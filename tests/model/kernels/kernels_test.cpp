// Each operation in bf16, which on a GPU is our kernel, against its plain twin in float32 on the CPU.

#include <numeric>

#include "model/adamw.h"
#include "model/layers/delta_net.h"
#include "model/layers/experts.h"
#include "model/layers/paged_attention.h"
#include "model/layers/routing.h"
#include "model/layers/swiglu.h"
#include "support/models.h"

namespace stitch {
namespace {

constexpr double kRounding = 6e-3;

/// Runs one body on the same values in both ways, and compares what it returns.
class Kernels : public OnEachDevice {
 protected:
  /// Moves a tensor to where, and to the type in which, this run computes.
  using Place = std::function<at::Tensor(const at::Tensor&)>;
  using Body = std::function<std::vector<at::Tensor>(const Place&)>;

  static void compare(const Body& body, double tolerance = kRounding) {
    compare(body, [=](size_t /*result*/) { return tolerance; });
  }
  static void compare(const Body& body, const std::function<double(size_t result)>& tolerance) {
    const auto run = [&](at::Device device, at::ScalarType type) {
      at::manual_seed(1);
      return body([&](const at::Tensor& values) { return values.to(at::kBFloat16).to(device, type); });
    };
    const std::vector<at::Tensor> expected = run(at::kCPU, at::kFloat);
    const std::vector<at::Tensor> actual = run(GetParam(), at::kBFloat16);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LT(relative_error(actual[i], expected[i]), tolerance(i)) << i;
  }

  /// The first columns of wider rows, as a projection gives them.
  static at::Tensor rows(const Place& place, int64_t count, int64_t width) {
    return place(at::randn({count, width + 32})).narrow(1, 0, width);
  }

  static Parameter weight(const Place& place, int64_t width, bool trained) {
    const at::Tensor value = place(at::rand({width}) + 0.5);
    return {value, trained ? at::zeros({width}, value.device()) : at::Tensor()};
  }

  /// Its first heads forget slowly, and its last at once.
  static DeltaNet delta_net(const Place& place, const Architecture& model) {
    const DeltaNetShape& shape = model.delta_net;
    const at::Tensor taps = place(at::randn({shape.channels(), 1, shape.taps}));
    const at::Tensor biases = at::linspace(-6, 0, shape.value_heads);
    biases[-1].fill_(30);
    const Weights weights{{{"linear_attn.conv1d.weight", taps},
                           {"linear_attn.A_log", place(at::randn({shape.value_heads}))},
                           {"linear_attn.dt_bias", place(biases)},
                           {"linear_attn.norm.weight", place(at::randn({shape.value_dim}))}}};
    return {model, weights, "", taps.scalar_type()};
  }
};
STITCH_ON_EACH_DEVICE(Kernels);

TEST_P(Kernels, Norm) {
  for (const int64_t width : {8, 264, 5120, 8192, 8200, 13}) {
    SCOPED_TRACE(width);
    compare([&](const Place& place) -> std::vector<at::Tensor> {
      const Norm norm{weight(place, width, true), 1e-2};
      const at::Tensor hidden = place(at::randn({7, width}));
      const Stream added = norm(hidden, rows(place, 7, width));
      const at::Tensor alone = rows(place, 7, width);
      const at::Tensor with_residual = rows(place, 7, width);
      norm.backward(hidden, rows(place, 7, width), {}, alone);
      norm.backward(hidden, rows(place, 7, width), rows(place, 7, width), with_residual);
      return {norm(hidden).normed, added.hidden, added.normed, alone, with_residual, norm.weight.gradient};
    });
  }
}

TEST_P(Kernels, Swiglu) {
  for (const int64_t width : {8, 2056, 11}) {
    compare([&](const Place& place) -> std::vector<at::Tensor> {
      const at::Tensor input = rows(place, 5, 2 * width).mul_(width == 8 ? 64 : 2);
      const at::Tensor result = rows(place, 5, 2 * width);
      swiglu_backward(input, rows(place, 5, width), result);
      return {swiglu(input), result};
    });
  }
}

TEST_P(Kernels, Heads) {
  for (const auto& sizes : {std::pair{16, 8}, {32, 16}, {64, 32}, {128, 64}, {24, 12}, {256, 32}, {64, 8}}) {
    const int64_t width = sizes.first;
    const int64_t pairs = sizes.second;
    for (const bool normed : {false, true}) {
      SCOPED_TRACE(cat(width, " ", pairs, " ", normed));
      compare([&](const Place& place) -> std::vector<at::Tensor> {
        const auto norm = [&] {
          return normed ? Norm{weight(place, width, false), 1e-2, 2 * pairs < width ? 1.0 : 0.0} : Norm{};
        };
        const HeadSplitter splitter{6, 3, width, norm(), norm()};
        const at::Tensor projected = rows(place, 67, 12 * width);
        const at::Tensor angles = (6 * at::rand({67, 1, pairs})).to(projected.device());
        const Rotation rotation{angles.cos(), angles.sin()};
        const auto dense = [&](int64_t heads) { return place(at::randn({67, heads, width})); };
        const at::Tensor cache = place(at::zeros({3, 3, 2, 64, width}));
        const at::Tensor slots = at::randperm(192).narrow(0, 0, 67).to(projected.device(), at::kInt);
        const at::Tensor result = rows(place, 67, 12 * width);
        const Heads gradients{dense(6), dense(3), dense(3)};
        splitter.backward(projected, rotation, gradients, normed ? dense(6) : at::Tensor(), result);
        const auto [queries, keys, values] = splitter(projected, rotation);
        return {queries, keys, values, splitter.into_cache(projected, rotation, cache, slots), cache, result};
      });
    }
  }
}

TEST_P(Kernels, DeltaNetSteps) {
  for (const DeltaNetShape& shape :
       {DeltaNetShape{2, 6, 128, 128, 4}, {1, 3, 16, 8, 2}, {3, 3, 40, 200, 4}}) {
    SCOPED_TRACE(shape.key_dim);
    compare([&](const Place& place) -> std::vector<at::Tensor> {
      Architecture model = tiny_model().architecture;
      model.delta_net = shape;
      const DeltaNet net = delta_net(place, model);
      const Memory cache = DeltaNet::empty_memory(shape, 7, place(at::zeros({})).options());
      const PagedAttention unused(Decoder(model, at::kCPU, at::kFloat), 1, 1);
      const DecodeStep step{.places = {.states = at::tensor({6, 0, 3}).to(cache[0].device(), at::kLong)},
                            .attention = unused};
      std::vector<at::Tensor> results = cache;
      for (int token = 0; token < 5; ++token)
        results.push_back(
            net.step(rows(place, 3, shape.channels() + shape.values() + 2 * shape.value_heads), step, cache));
      return results;
    });
  }
}

TEST_P(Kernels, DeltaNetRunsThatFollowOthers) {
  // The kernels' products take bf16, and a token's gradient has been through some twenty of them. The parity
  // tests hold that to what bf16 costs Transformers.
  const auto tolerance = [](size_t result) { return on_gpu() && result >= 6 ? 2 * kRounding : kRounding; };
  for (const DeltaNetShape& shape :
       {DeltaNetShape{2, 6, 128, 128, 4}, {4, 4, 128, 128, 4}, {1, 2, 128, 128, 2}}) {
    SCOPED_TRACE(cat(shape.value_heads, " ", shape.taps));
    compare(
        [&](const Place& place) -> std::vector<at::Tensor> {
          Architecture model = tiny_model(kTinyVocabulary, "qwen3_5_text").architecture;
          model.delta_net = shape;
          const DeltaNet net = delta_net(place, model);
          const Rotation unused{.sines = place(at::zeros({}))};
          const PackedRuns prompts(model, {147, 2}, unused);
          PackedRuns replies(model, {64, 1, 701, 8}, unused);
          replies.follow(prompts.counts, {766, 8});
          const std::vector<int64_t> parts{shape.keys(),   shape.keys(),      shape.values(),
                                           shape.values(), shape.value_heads, shape.value_heads};
          const int64_t width = std::reduce(parts.begin(), parts.end());
          const Mixed first = net(rows(place, 149, width), prompts, {}, /*needs_output=*/true);
          const Mixed second = net(rows(place, 774, width), replies, first.memory, /*needs_output=*/true);

          const std::array gradients{rows(place, 774, width), rows(place, 149, width),
                                     rows(place, 149, width)};
          const Memory of_memory = second.backward(rows(place, 774, shape.values()), {}, gradients[0]);
          first.backward(rows(place, 149, shape.values()), of_memory, gradients[1]);
          first.backward({}, of_memory, gradients[2]);
          std::vector results{first.output,     second.output, second.memory[0],
                              second.memory[1], of_memory[0],  of_memory[1]};
          for (const at::Tensor& gradient : gradients) {
            // Each part alone, since the gradients of betas and steps are few. Memory needs no gates.
            for (const at::Tensor& part : gradient.split_with_sizes(parts, 1))
              results.push_back(part.any().item<bool>() ? part : part + 1);
          }
          return results;
        },
        tolerance);
  }
}

TEST_P(Kernels, Routing) {
  for (const ExpertsShape& shape : {ExpertsShape{6, 2}, {128, 8, 0, 0, true}, {250, 32}, {600, 3}}) {
    for (const int64_t tokens : {1, 301}) {
      SCOPED_TRACE(cat(shape.count, " ", tokens));
      compare([&](const Place& place) -> std::vector<at::Tensor> {
        // A row's likeliest differ even in bf16, and some of them are negative.
        const at::Tensor logits = place((4 - at::rand({tokens, shape.count}).argsort()) / 32.0);
        const at::Tensor all = at::full({tokens, 3, shape.chosen}, kNoRoute, at::kShort).to(logits.device());
        const at::Tensor routes = all.select(1, 1);
        routes.slice(0, 1, tokens, 3).copy_(at::arange(shape.chosen) + 1);
        const Routing routing(shape, logits, routes);
        return {routes,
                all,
                routing.ends(),
                routing.shares(logits),
                routing.spread(rows(place, tokens, 8)),
                routing.collect(place(at::randn({tokens * shape.chosen, 24})))};
      });
    }
  }
}

TEST_P(Kernels, ExpertsOfTheSampler) {
  for (const ExpertsShape& shape : {ExpertsShape{5, 2, 32}, {256, 8, 160, 0, true}}) {
    for (const int64_t tokens : {1, 43}) {
      SCOPED_TRACE(cat(shape.count, " ", tokens));
      compare(
          [&](const Place& place) -> std::vector<at::Tensor> {
            Architecture model = tiny_model().architecture;
            model.experts = shape;
            model.hidden_size = 96;
            const at::Tensor input = place(at::randn({tokens, 96}));
            const Weights weights{{{kEmbedding, input},
                                   {"mlp.gate.weight", place(at::randn({shape.count, 96}) / 32)},
                                   {kExpertsGateUp, place(at::randn({shape.count, 2 * shape.size, 96}) / 8)},
                                   {kExpertsDown, place(at::randn({shape.count, 96, shape.size}))}}};
            // Rounding would change the router's choice. Early experts get many tokens, and late ones none.
            const at::Tensor likes = at::rand({tokens, shape.count}) - at::linspace(0, 1, shape.count);
            const at::Tensor routes = std::get<1>(likes.topk(shape.chosen)).to(input.device(), at::kShort);
            return {Experts(model, weights, "", input.scalar_type())(input,
                                                                     {.routes = routes, .is_sampling = true})
                        .output};
          },
          on_gpu() ? kRounding : 2 * kRounding);  // The plain twin rounds after each of its operators.
    }
  }
}

TEST_P(Kernels, Lora) {
  for (const int64_t tokens : {1, 17, 131, 300}) {
    for (const int64_t rank : {3, 160}) {
      SCOPED_TRACE(cat(tokens, " ", rank));
      compare([&](const Place& place) -> std::vector<at::Tensor> {
        const std::vector<std::string> names{"a", "b", "c"};
        const at::Tensor joined = place(at::zeros({104 + 2 * padded_rank(rank), 24}));
        Weights weights{.joined = {{"a", std::make_shared<JoinedMatrix>(JoinedMatrix{joined})}},
                        .lora_scale = 0.5};
        const auto parts =
            joined.narrow(0, 0, 104).copy_(place(at::randn({104, 24}))).split_with_sizes({72, 8, 24});
        for (size_t i = 0; i < 3; ++i) weights.tensors[names[i] + ".weight"] = parts[i];
        for (const size_t i : {0, 2}) {
          weights.tensors[names[i] + kLoraDown] = place(at::randn({rank, 24}));
          weights.tensors[names[i] + kLoraUp] = place(at::randn({parts[i].size(0), rank}));
        }
        return {Projection(weights, names, joined.scalar_type())(place(at::randn({tokens, 24})))};
      });
    }
  }
}

TEST_P(Kernels, ScoresOfLogits) {
  for (const int64_t vocabulary : {3, 1031, 151936}) {
    compare(
        [&](const Place& place) -> std::vector<at::Tensor> {
          const at::Tensor logits = place(4 * at::randn({5, vocabulary}));
          const at::Tensor targets = at::randint(vocabulary, {5}).to(logits.device());
          const auto [logprobs, entropies] = score_logits(logits, targets, 0.7, false);
          return {logprobs, entropies};
        },
        1e-5);
    compare([&](const Place& place) -> std::vector<at::Tensor> {
      const at::Tensor logits = place(4 * at::randn({5, vocabulary}));
      score_logits(logits, at::randint(vocabulary, {5}).to(logits.device()), 0.7, true);
      return {logits};
    });
  }
}

TEST_P(Kernels, Draws) {
  for (const auto& sizes : std::vector<std::array<int64_t, 3>>{
           {61, 20, 1}, {5, 64, 1}, {1031, 1, 9}, {151936, 20, 1999}, {151936, 64, 1}}) {
    const int64_t vocabulary = sizes[0];
    const int64_t likely = std::min<int64_t>(vocabulary, 70);
    for (const double top_p : {1.0, 0.8}) {
      SCOPED_TRACE(cat(vocabulary, " ", sizes[1], " ", top_p));
      compare(
          [&](const Place& place) -> std::vector<at::Tensor> {
            // The likeliest lie at a stride, and differ even in bf16, since ATen orders equal values as it
            // likes.
            at::Tensor values = at::rand({40, vocabulary}) - 9;
            values.slice(1, 0, likely * sizes[2], sizes[2]).copy_(at::rand({40, likely}).argsort() / 32.0);
            const at::Tensor logits = place(values);
            const at::Tensor uniforms = at::rand({40}).to(logits.device());
            const at::Tensor tokens = at::empty_like(uniforms, at::kInt);
            const at::Tensor forced = at::full_like(tokens, -1);
            forced[3].fill_(vocabulary - 1);
            const at::Tensor logprobs = at::empty_like(uniforms);
            draw_tokens(logits, {0.9, sizes[1], top_p}, uniforms, forced, tokens, logprobs);
            return {tokens, logprobs};
          },
          1e-5);
    }
  }
}

TEST_P(Kernels, ADrawFindsTheLikeliestAlsoWhenAFewThreadsHoldThousandsOfGoodTokens) {
  const at::Tensor tokens = at::arange(151936);
  const at::Tensor good = tokens % 8192 < 320;
  at::Tensor logits = at::where(good, 1.0, -1.0).repeat({2, 1});
  logits.index_fill_(1, at::tensor({8192 * 18 + 7}, at::kLong), 2);
  logits = logits.to(GetParam(), at::kBFloat16);
  const at::Tensor uniforms = at::tensor({0.0F, 0.99F}).to(GetParam());
  const at::Tensor drawn = at::empty_like(uniforms, at::kInt);
  draw_tokens(logits, {1, 20, 1}, uniforms, at::full_like(drawn, -1), drawn, at::empty_like(uniforms));
  EXPECT_EQ(drawn[0].item<int>(), 8192 * 18 + 7);
  EXPECT_TRUE(good[drawn[1].item<int>()].item<bool>());
}

TEST_P(Kernels, AdamW) {
  for (const int64_t count : {1, 1025, 300007}) {
    compare(
        [&](const Place& place) -> std::vector<at::Tensor> {
          const auto state = place(at::rand({4, count})).to(at::kFloat).unbind();
          const at::Tensor norm = at::tensor(norm_of(state[1]));
          apply_adamw(state[0], state[1], state[2], state[3], {0.5, 0.1, 0.01, 0.9, 0.3, 0.2, 1e-2});
          return {norm, state[0], state[1] + 1, state[2], state[3]};
        },
        1e-6);
  }
}

}  // namespace
}  // namespace stitch
