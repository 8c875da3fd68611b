#pragma once

// An architecture's parameters, by the names that they have in Transformers' text model.

#include <map>
#include <string>

#include "model/architectures/architecture.h"

namespace stitch {

using Shapes = std::map<std::string, std::vector<int64_t>>;

constexpr const char* kEmbedding = "model.embed_tokens.weight";
/// After a layer's prefix: its experts' matrices, each stacked as [experts, outputs, inputs].
constexpr const char* kExpertsGateUp = "mlp.experts.gate_up_proj";
constexpr const char* kExpertsDown = "mlp.experts.down_proj";

constexpr const char* kLoraDown = ".lora_A.weight";  ///< After a linear layer's name: [rank, inputs].
constexpr const char* kLoraUp = ".lora_B.weight";    ///< [outputs, rank].

/// How the names of a layer's parameters begin.
std::string layer_prefix(int64_t layer);

struct Linear {
  std::string name;
  int64_t outputs = 0;
  int64_t inputs = 0;
  bool has_bias = false;
};

/// A layer's linear layers, in sets that read the same input. The first set feeds the token mixer, and the
/// second reads it.
std::vector<std::vector<Linear>> joined_layers(const Architecture& model, int64_t layer);
std::vector<std::string> names_of(const std::vector<Linear>& set);

/// The [outputs, inputs] of every linear layer but the head and the routed experts.
Shapes linear_layers(const Architecture& model);
Shapes expert_stacks(const Architecture& model);
Shapes parameter_shapes(const Architecture& model);
double parameter_count(const Shapes& shapes);

/// Whether a parameter is float32 in every compute type, as those of Gated DeltaNet's decay are.
bool stays_float(const std::string& name);

}  // namespace stitch
