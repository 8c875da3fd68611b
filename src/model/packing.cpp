#include "model/packing.h"

namespace stitch {

void Packing::append(std::span<const int64_t> run, int64_t first_position, std::span<const int16_t> routes) {
  tokens.insert(tokens.end(), run.begin(), run.end());
  for (int64_t i = 0; i < std::ssize(run); ++i) positions.push_back(first_position + i);
  counts.push_back(std::ssize(run));
  known_routes.push_back(routes);
}

PackedRuns Packing::runs(const Decoder& decoder) const {
  return {decoder.architecture(), counts, decoder.rotation(at::tensor(positions).to(decoder.device()))};
}

at::Tensor Packing::routes(const Decoder& decoder) const {
  const Architecture& model = decoder.architecture();
  const int64_t width = model.route_width();
  if (width == 0) return {};
  const at::Tensor all =
      at::full({std::ssize(tokens), model.layers, model.experts.chosen}, kNoRoute, at::kShort);
  int16_t* end = all.data_ptr<int16_t>();
  for (size_t run = 0; run < counts.size(); ++run) {
    TORCH_CHECK(std::ssize(known_routes[run]) <= counts[run] * width,
                "the routes are those of another model");
    end += counts[run] * width;
    std::ranges::copy_backward(known_routes[run], end);
  }
  return all.to(decoder.device());
}

}  // namespace stitch
