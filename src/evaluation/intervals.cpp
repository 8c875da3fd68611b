#include "evaluation/intervals.h"

#include <boost/math/distributions/students_t.hpp>

#include <Eigen/Core>

#include "common/random.h"

namespace stitch {

void to_json(Json& json, const Estimate& estimate) {
  const auto known = [](double value) { return std::isnan(value) ? Json() : Json(value); };
  json = {{"value", known(estimate.value)}, {"low", known(estimate.low)}, {"high", known(estimate.high)}};
}

Estimate mean_of_shares(std::span<const double> shares) {
  if (shares.empty()) return {};
  const double mean = Eigen::ArrayXd::Map(shares.data(), std::ssize(shares)).mean();
  const double weight = kNormal95 * kNormal95 / static_cast<double>(shares.size());
  const double centre = (mean + weight / 2) / (1 + weight);
  const double reach = std::sqrt(weight * mean * (1 - mean) + weight * weight / 4) / (1 + weight);
  return {mean, std::clamp(centre - reach, 0.0, mean), std::clamp(centre + reach, mean, 1.0)};
}

Estimate mean_of_values(std::span<const double> values) {
  if (values.empty()) return {};
  const auto array = Eigen::ArrayXd::Map(values.data(), std::ssize(values));
  const double mean = array.mean();
  if (values.size() == 1) return {mean};
  const auto count = static_cast<double>(values.size());
  const double error = std::sqrt((array - mean).square().sum() / (count - 1) / count);
  const double reach = error * quantile(boost::math::students_t(count - 1), 0.975);
  return {mean, mean - reach, mean + reach};
}

}  // namespace stitch
