#include "sandbox/measure/call_results.h"

#include <cmath>
#include <numeric>

namespace stitch {

void from_json(const Json& json, Layout& layout) {
  layout = {json.at("name"), json.at("dtype"), json.at("shape"), json.at("device"), json.at("bytes")};
}

int64_t Layout::size() const {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

bool Layout::is_inexact() const {
  return dtype.find("float") != std::string::npos || dtype.starts_with("complex");
}

void from_json(const Json& json, CallResults& results) {
  results.structure = json.at("structure");
  json.at("outputs").get_to(results.outputs);
  json.value("changed_inputs", Json::array()).get_to(results.changed_inputs);
  json.at("norms").get_to(results.norms);
  results.sample.clear();
  for (const auto& [name, values] : json.at("sample").items()) {
    std::vector<double>& numbers = results.sample[name];
    for (const Json& value : values) numbers.push_back(value.is_null() ? NAN : value.get<double>());
  }
}

void from_json(const Json& json, Operator& op) {
  op = {json.at("name"),          json.at("calls"),      json.at("seconds"),   json.at("flops"),
        json.at("work"),          json.at("least_work"), json.at("bias_work"), json.at("scalar_work"),
        json.at("reducing_work"), json.at("least_bits"), json.at("elements")};
}

int64_t total_bytes(const std::vector<Layout>& layouts) {
  int64_t total = 0;
  for (const Layout& layout : layouts) total += layout.bytes;
  return total;
}

}  // namespace stitch
