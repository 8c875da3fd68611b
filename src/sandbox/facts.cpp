#include "sandbox/facts.h"

namespace stitch {

void from_json(const Json& json, Layout& layout) {
  layout = {json.at("name"), json.at("dtype"), json.at("shape"), json.at("device"), json.at("bytes")};
}

void from_json(const Json& json, Results& results) {
  results = {json.at("structure"), json.at("outputs"), json.at("changed_inputs")};
}

void from_json(const Json& json, Operator& op) {
  op = {json.at("name"), json.at("calls"), json.at("seconds"), json.at("flops")};
}

int64_t total_bytes(const std::vector<Layout>& layouts) {
  int64_t total = 0;
  for (const Layout& layout : layouts) total += layout.bytes;
  return total;
}

}  // namespace stitch
