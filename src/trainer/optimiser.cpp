#include "trainer/optimiser.h"

#include <numbers>
#include <numeric>

#include "common/log.h"
#include "model/adamw.h"

namespace stitch {

double learning_rate_at(const TrainOptions& options, int64_t step) {
  const int64_t warm = options.warmup_steps;
  if (step < warm) return options.learning_rate * static_cast<double>(step + 1) / static_cast<double>(warm);
  if (options.schedule == Schedule::constant) return options.learning_rate;
  const auto span = static_cast<double>(std::max<int64_t>(options.decay_end() - warm, 1));
  const double gone = std::min(static_cast<double>(step - warm) / span, 1.0);
  const double left =
      options.schedule == Schedule::linear ? 1 - gone : (1 + std::cos(std::numbers::pi * gone)) / 2;
  return options.learning_rate * std::lerp(options.decay_to, 1.0, left);
}

Optimiser::Optimiser(const Policy& policy, TrainOptions options, const Launch& launch)
    : policy_(policy),
      rank_(launch.rank),
      ranks_(launch.size),
      parameters_(policy.parameters()),
      gradient_(policy.gradient()),
      options_(std::move(options)),
      learning_rate_(options_.learning_rate),
      state_{at::zeros_like(own(parameters_)), at::zeros_like(own(parameters_))},
      layers_left_(policy.decoder().architecture().layers) {
  int64_t first = gradient_.numel();
  int64_t end = 0;
  for (int64_t layer = 0; layer < layers_left_; ++layer) {
    const auto range = policy.layer_range(layer);
    layer_gradients_.push_back(gradient_.slice(0, range.first, range.second));
    first = std::min(first, range.first);
    end = std::max(end, range.second);
  }
  other_gradients_ = {gradient_.slice(0, 0, first), gradient_.slice(0, end)};
}

void Optimiser::begin_all_reduce(int64_t layer, Collective& ranks) {
  while (layers_left_ > layer) {
    if (const at::Tensor& part = layer_gradients_[--layers_left_]; part.numel() > 0)
      ranks.begin_all_reduce(part);
  }
}

double Optimiser::step(Collective& ranks) {
  begin_all_reduce(0, ranks);
  for (const at::Tensor& part : other_gradients_) {
    if (part.numel() > 0) ranks.begin_all_reduce(part);
  }
  ranks.finish_sums();
  layers_left_ = std::ssize(layer_gradients_);

  const double norm = sum_over_shards();
  if (std::isfinite(norm)) {
    const double limit = options_.max_grad_norm;
    apply(limit > 0 && norm > limit ? limit / norm : 1);
    ranks.join_shares(parameters_);
  } else {
    ++state_.skipped;
    if (ranks.is_first() && policy_.decoder().shard().index() == 0)
      log::warning("the gradient is not finite; this update is skipped");
  }
  if (ranks_ > 1 || !std::isfinite(norm)) gradient_.zero_();  // AdamW clears the share that it applies.
  return norm;
}

double Optimiser::sum_over_shards() const {
  const Shard& shard = policy_.decoder().shard();
  if (shard.count() == 1) return norm_of(gradient_);
  const at::Tensor of_copies = at::zeros({}, gradient_.options().dtype(at::kDouble));
  for (const auto& [name, part] : policy_.by_name(gradient_)) {
    const Cut cut = shard.cut(name, part.sizes());
    shard.sum_copies(cut, part);
    const std::vector<at::Tensor> views = cut.spans_of(part);
    for (size_t i = 0; i < views.size(); ++i) {
      if (!cut.spans[i].is_first_holder) of_copies.add_(views[i].to(at::kDouble).square_().sum());
    }
  }
  const std::vector<double> squares =
      shard.gather(std::pow(norm_of(gradient_), 2) - of_copies.item<double>());
  return std::sqrt(std::abs(std::accumulate(squares.begin(), squares.end(), 0.0)));
}

// Both borrow the gradient's buffer, so that they need no memory on the device.
void Optimiser::collect(const at::Tensor& share, Collective& ranks,
                        const std::function<void(const at::Tensor&)>& use) const {
  own(gradient_).copy_(share);
  ranks.join_shares(gradient_);
  use(gradient_);
  gradient_.zero_();
}

void Optimiser::spread(const std::function<void(const at::Tensor&)>& fill, const at::Tensor& share) const {
  fill(gradient_);
  share.copy_(own(gradient_));
  gradient_.zero_();
}

void Optimiser::apply(double gradient_scale) {
  ++state_.updates;
  const auto correction = [&](double beta) { return 1 - std::pow(beta, state_.updates); };
  apply_adamw(own(parameters_), own(gradient_), state_.mean, state_.square,
              {.gradient_scale = static_cast<float>(gradient_scale),
               .mean_share = static_cast<float>(1 - options_.beta1),
               .square_share = static_cast<float>(1 - options_.beta2),
               .decay = static_cast<float>(1 - learning_rate_ * options_.weight_decay),
               .step = static_cast<float>(learning_rate_ / correction(options_.beta1)),
               .square_correction = static_cast<float>(correction(options_.beta2)),
               .epsilon = static_cast<float>(options_.epsilon)});
}

}  // namespace stitch
