#pragma once

// model/architectures: the families of models that load, read from Hugging Face's configurations.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/json.h"

namespace stitch {

/// The rotary position embedding, with any scaling applied.
struct Rope {
  std::vector<float> frequencies;  ///< Radians a position, for each pair of a head's channels.
  double amplitude = 1;
};

/// A Qwen3, Qwen2 or Llama decoder, as its config.json describes it.
struct Architecture {
  int64_t vocabulary = 0;
  int64_t hidden_size = 0;
  int64_t intermediate_size = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t max_positions = 0;
  double norm_epsilon = 0;
  double initial_deviation = 0;
  bool tied_embeddings = false;
  bool qk_norm = false;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  Rope rope;
  Json config;  ///< The file itself, to be saved with trained weights.
};

/// Throws UserError, naming the file, if it describes anything that the decoder would compute wrongly.
Architecture read_architecture(const fs::path& config_file);

using Shapes = std::map<std::string, std::vector<int64_t>>;

/// The [outputs, inputs] of every linear layer but the head, by Transformers' name for it.
Shapes linear_layers(const Architecture& architecture);

/// How the names of a layer's parameters begin.
std::string layer_prefix(int64_t layer);

/// A layer's linear layers, in sets that read the same input: q, k and v; o; gate and up; down.
using JoinedLayers = std::array<std::vector<std::string>, 4>;
JoinedLayers joined_layers(int64_t layer);

/// The shape of every parameter, by Transformers' name for it.
Shapes parameter_shapes(const Architecture& architecture);

}  // namespace stitch
