#include "model/files/layout.h"

#include "common/text.h"

namespace stitch {
namespace {

constexpr std::string_view kPlain = "model.";
constexpr std::string_view kNested = "model.language_model.";

}  // namespace

at::Tensor Piece::of(const at::Tensor& parameter) const {
  const at::Tensor matrix = expert ? parameter[*expert] : parameter;
  return half ? matrix.chunk(2)[*half] : matrix;
}

StoredLayout StoredLayout::of(const Tensors& stored) {
  StoredLayout layout;
  for (const auto& [name, tensor] : stored) {
    layout.nested |= name.starts_with(kNested);
    layout.experts_apart |= name.starts_with(kPlain) && name.find(".mlp.experts.0.") != std::string::npos;
  }
  return layout;
}

StoredLayout StoredLayout::for_saving(const Architecture& architecture) {
  return {.experts_apart = architecture.config.at("model_type") == "qwen3_moe"};
}

std::string StoredLayout::stored_name(const std::string& name) const {
  return nested && name.starts_with(kPlain) ? cat(kNested, name.substr(kPlain.size())) : name;
}

std::vector<Piece> StoredLayout::pieces(const std::string& name, at::IntArrayRef shape) const {
  const std::string stored = stored_name(name);
  if (!experts_apart || !(name.ends_with(kExpertsGateUp) || name.ends_with(kExpertsDown))) return {{stored}};
  std::vector<Piece> pieces;
  for (int64_t expert = 0; expert < shape[0]; ++expert) {
    const std::string start = cat(stored.substr(0, stored.rfind('.') + 1), expert);
    if (name.ends_with(kExpertsDown)) {
      pieces.push_back({start + ".down_proj.weight", expert});
    } else {
      pieces.push_back({start + ".gate_proj.weight", expert, 0});
      pieces.push_back({start + ".up_proj.weight", expert, 1});
    }
  }
  return pieces;
}

Tensors StoredLayout::views(const Tensors& parameters) const {
  Tensors views;
  for (const auto& [name, parameter] : parameters) {
    for (const Piece& piece : pieces(name, parameter.sizes())) views[piece.stored_name] = piece.of(parameter);
  }
  return views;
}

Shapes StoredLayout::stored_shapes(const Shapes& shapes) const {
  Shapes stored;
  for (const auto& [name, shape] : shapes) {
    const at::Tensor outline = at::empty({}).expand(shape);
    for (const Piece& piece : pieces(name, shape))
      stored[piece.stored_name] = piece.of(outline).sizes().vec();
  }
  return stored;
}

}  // namespace stitch
