#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/json.h"

namespace stitch {

/// A tensor without its values.
struct Layout {
  std::string name;  ///< Such as "output[1]" or "input 0".
  std::string dtype;
  std::vector<int64_t> shape;
  std::string device;
  int64_t bytes = 0;  ///< In a memory file, padding included.

  int64_t size() const;
  bool is_inexact() const;
};

/// What one checked call left behind.
struct CallResults {
  std::string structure;  ///< Of the output, such as "(Tensor, [Tensor])".
  std::vector<Layout> outputs;
  std::vector<Layout> changed_inputs;
  std::map<std::string, std::vector<double>>
      sample;                           ///< Some elements of each output, if they were asked for.
  std::map<std::string, double> norms;  ///< With them, each floating output's length, where it is finite.
};

/// All calls of one of PyTorch's operators during a forward call.
struct Operator {
  std::string name;
  double calls = 0;
  double seconds = 0;
  double flops = 0;
  double work = 0;         ///< The arithmetic of a product; of any other, the elements of its largest tensor.
  double least_work = 0;   ///< Of one call.
  double bias_work = 0;    ///< Elements to which a product also added a bias.
  double scalar_work = 0;  ///< The work of the calls that gave a single number.
  double reducing_work = 0;  ///< And of those that gave at most half as many as they read.
  int least_bits = 64;       ///< Of a floating operand; 19 in a product with TF32.
  double elements = 0;       ///< Of each call's largest operand.
};
using Trace = std::vector<Operator>;
/// The operators' `elements` by name, as native code counts them in a call that is not traced.
using Census = std::map<std::string, double>;

void from_json(const Json& json, Layout& layout);
void from_json(const Json& json, CallResults& results);
void from_json(const Json& json, Operator& op);

int64_t total_bytes(const std::vector<Layout>& layouts);

}  // namespace stitch
