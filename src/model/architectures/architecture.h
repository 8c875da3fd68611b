#pragma once

// model/architectures: the families of models that load, read from Hugging Face's configurations.

#include "model/architectures/rope.h"

namespace stitch {

struct DeltaNetShape {
  int64_t key_heads = 0;
  int64_t value_heads = 0;
  int64_t key_dim = 0;
  int64_t value_dim = 0;
  int64_t taps = 0;  ///< Of the convolution.

  int64_t keys() const { return key_heads * key_dim; }
  int64_t values() const { return value_heads * value_dim; }
  /// Those that are convolved: queries, keys and values.
  int64_t channels() const { return 2 * keys() + values(); }
  /// The elements of one layer's recurrent state.
  int64_t state() const { return values() * key_dim; }
};

constexpr int64_t kGroupedStep = 8;  ///< Grouped products take rows of whole 16 bytes.

struct ExpertsShape {
  int64_t count = 0;
  int64_t chosen = 0;  ///< For each token.
  int64_t size = 0;
  int64_t shared_size = 0;  ///< 0 without a shared expert.
  bool normalised = false;  ///< The weights of a token's experts add up to 1.
};

struct LayerKind {
  bool recurrent = false;  ///< Gated DeltaNet in place of attention.
  bool sparse = false;     ///< Experts in place of an MLP.
};

/// A decoder, as its config.json describes it.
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
  double norm_offset = 0;  ///< Is added to the weights of the norms, but for Gated DeltaNet's own.
  double initial_deviation = 0;
  bool tied_embeddings = false;
  bool qk_norm = false;
  bool gated_attention = false;  ///< q_proj gives each head a gate beside its query.
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  Rope rope;
  DeltaNetShape delta_net;
  ExpertsShape experts;
  std::vector<LayerKind> kinds;
  Json config;        ///< The text model's, to be saved with trained weights.
  Json outer_config;  ///< The whole file, if that holds the former as its text_config; otherwise null.

  int64_t recurrent_layers() const;
  int64_t sparse_layers() const;
  /// The numbers in one token's routes: its chosen experts, layer by layer. 0 in a dense model.
  int64_t route_width() const { return sparse_layers() > 0 ? layers * experts.chosen : 0; }
};

/// Throws UserError, naming the file, if it describes anything that the decoder would compute wrongly.
Architecture read_architecture(const fs::path& config_file);

}  // namespace stitch
