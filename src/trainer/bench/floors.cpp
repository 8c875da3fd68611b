#include "trainer/bench/floors.h"

#include "common/stopwatch.h"
#include "model/device.h"

namespace stitch {
namespace {

constexpr int kRounds = 4;
constexpr int kCalls = 5;
constexpr double kStateFlops = 6;  // For each element and token: it is read twice, and added to.

double least_seconds(at::Device device, const std::function<void()>& call) {
  double least = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    synchronise(device);
    const Stopwatch watch;
    for (int i = 0; i < kCalls; ++i) call();
    synchronise(device);
    least = std::min(least, watch.seconds() / kCalls);
  }
  return least;
}

/// Of all layers together, and in double precision, for the formulas.
struct Sizes {
  explicit Sizes(const Architecture& model)
      : shape(model.experts),
        head(static_cast<double>(model.vocabulary * model.hidden_size)),
        queries(
            static_cast<double>((model.layers - model.recurrent_layers()) * model.heads * model.head_dim)),
        keys(queries * static_cast<double>(model.kv_heads) / static_cast<double>(model.heads)),
        states(static_cast<double>(model.recurrent_layers() * model.delta_net.state())),
        matrices(parameter_count(linear_layers(model))),
        experts(parameter_count(expert_stacks(model))) {}

  double share_of(double some_experts) const {
    return some_experts / static_cast<double>(std::max<int64_t>(shape.count, 1));
  }
  double chosen_share() const { return share_of(static_cast<double>(shape.chosen)); }

  ExpertsShape shape;
  double head;
  double queries;
  double keys;
  double states;
  double matrices;
  double experts;
};

}  // namespace

Ceilings measure_ceilings(at::Device device, at::ScalarType type) {
  const int64_t side = device.is_cuda() ? 8192 : 512;
  const at::Tensor source = at::rand({device.is_cuda() ? 1 << 29 : 1 << 24}, device);
  const at::Tensor copy = at::empty_like(source);
  const at::Tensor matrix = at::randn({side, side}, at::dtype(type).device(device));
  return {2 * static_cast<double>(source.nbytes()) / least_seconds(device, [&] { copy.copy_(source); }),
          2 * std::pow(side, 3) / least_seconds(device, [&] { at::linear(matrix, matrix); })};
}

Work decode_work(const Architecture& model, const LoraSizes& lora, const Batch& batch, double element_bytes,
                 double used_experts) {
  const Sizes sizes(model);
  const double dense = sizes.matrices + sizes.head + lora.dense;
  const double experts = sizes.experts + lora.experts;
  const double rows = batch.groups * batch.replies;
  const double cached = batch.groups * (batch.prompt_tokens + batch.replies * batch.reply_tokens);
  const double attention = 4 * sizes.queries * (batch.prompt_tokens + batch.reply_tokens);
  return {element_bytes * (dense + sizes.share_of(used_experts) * experts + 2 * sizes.keys * cached) +
              2 * sizeof(float) * rows * sizes.states,
          rows * (2 * (dense + sizes.chosen_share() * experts) + attention + kStateFlops * sizes.states)};
}

Work update_work(const Architecture& model, const LoraSizes& lora, const Batch& batch, double references) {
  const Sizes sizes(model);
  const auto [groups, replies, prompt, reply] = batch;
  // Of a prompt's last layer, only keys and values are needed, and these are left out here.
  const double prompt_share = 1 - 1 / static_cast<double>(model.layers);
  const double tokens = prompt_share * prompt + replies * reply;
  const double pairs = prompt_share * prompt * prompt / 2 + replies * reply * (prompt + reply / 2);
  const double products =
      2 * (tokens * (sizes.matrices + sizes.chosen_share() * sizes.experts) + replies * reply * sizes.head);
  const double mixing = 4 * sizes.queries * pairs + kStateFlops * sizes.states * tokens;
  const double adapted = lora.dense + sizes.chosen_share() * lora.experts;
  // Going back takes one product for each frozen matrix, and two for each trained one.
  const double passes = adapted > 0 ? 2 : 3;
  return {.flops =
              groups * ((passes + references) * products + (3 + references) * mixing + 6 * tokens * adapted)};
}

}  // namespace stitch
