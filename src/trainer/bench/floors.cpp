#include "trainer/bench/floors.h"

#include "common/stopwatch.h"
#include "model/device.h"

namespace stitch {
namespace {

constexpr int kRounds = 4;
constexpr int kCalls = 5;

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

/// In double precision, for the formulas.
struct Sizes {
  explicit Sizes(const Architecture& model)
      : layers(static_cast<double>(model.layers)),
        head(static_cast<double>(model.vocabulary * model.hidden_size)),
        queries(static_cast<double>(model.heads * model.head_dim)),
        keys(static_cast<double>(model.kv_heads * model.head_dim)) {
    for (const auto& [name, shape] : linear_layers(model))
      matrices += static_cast<double>(shape[0] * shape[1]);
  }

  double layers;
  double head;
  double queries;
  double keys;
  double matrices = 0;  ///< Of all layers.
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

Work decode_work(const Architecture& model, double lora, const Batch& batch, double element_bytes) {
  const Sizes sizes(model);
  const double weights = sizes.matrices + sizes.head + lora;
  const double cached = batch.groups * (batch.prompt_tokens + batch.replies * batch.reply_tokens);
  const double attention = 4 * sizes.layers * sizes.queries * (batch.prompt_tokens + batch.reply_tokens);
  return {element_bytes * (weights + 2 * sizes.layers * sizes.keys * cached),
          batch.groups * batch.replies * (2 * weights + attention)};
}

Work update_work(const Architecture& model, double lora, const Batch& batch, double references) {
  const Sizes sizes(model);
  const auto [groups, replies, prompt, reply] = batch;
  // Of a prompt's last layer, only keys and values are needed, and these are left out here.
  const double prompt_share = (sizes.layers - 1) / sizes.layers;
  const double tokens = prompt_share * prompt + replies * reply;
  const double pairs = prompt_share * prompt * prompt / 2 + replies * reply * (prompt + reply / 2);
  const double products = 2 * (tokens * sizes.matrices + replies * reply * sizes.head);
  const double attention = 4 * sizes.layers * sizes.queries * pairs;
  // Going back takes one product for each frozen matrix, and two for each trained one.
  const double passes = lora > 0 ? 2 : 3;
  return {.flops =
              groups * ((passes + references) * products + (3 + references) * attention + 6 * tokens * lora)};
}

}  // namespace stitch
