#pragma once

// How tensor parallelism divides a model into shards: by heads, by the width of each MLP and expert, and by
// the vocabulary. Where there are more shards than key heads, neighbouring shards hold the same one.

#include <ATen/ATen.h>

#include "model/architectures/weight_names.h"

namespace stitch {

/// Why the model cannot be divided into so many shards; empty if it can.
std::string obstacle_to_split(const Architecture& whole, int64_t shards);

/// Entries along one dimension of a whole parameter.
struct Span {
  int64_t first = 0;
  int64_t count = 0;
  int64_t holders = 1;          ///< The shards that have them.
  bool is_first_holder = true;  ///< Of those.
};

/// What one shard has of a parameter: these spans, one after the other.
struct Cut {
  int64_t dimension = 0;
  int64_t whole_size = 0;  ///< Along it.
  std::vector<Span> spans;

  std::vector<int64_t> shape_of_part(at::IntArrayRef whole) const;
  std::vector<int64_t> shape_of_whole(at::IntArrayRef part) const;
  /// Views of a part, one for each span.
  std::vector<at::Tensor> spans_of(const at::Tensor& part) const;
  /// Reads only what the part holds.
  void take(const at::Tensor& whole, const at::Tensor& part) const;
  bool is_shared() const;
};

/// One of the shards of a model.
class Partition {
 public:
  Partition(Architecture whole, int64_t index, int64_t count);

  int64_t index() const { return index_; }
  int64_t count() const { return count_; }
  const Architecture& whole() const { return whole_; }
  /// The shard, as a narrower model with the same hidden size.
  const Architecture& own() const { return own_; }
  /// Its tokens.
  Span vocabulary() const;

  /// Of a parameter or a LoRA matrix, whose shape may be that of the whole or of the part.
  Cut cut(const std::string& name, at::IntArrayRef shape) const;
  Shapes own_shapes(Shapes whole) const;

 private:
  Cut heads(int64_t dimension, const std::vector<std::pair<int64_t, int64_t>>& counts_and_widths) const;
  std::optional<Cut> outputs_of(const std::string& layer, int64_t dimension) const;
  std::optional<Cut> inputs_of(const std::string& layer) const;

  Architecture whole_;
  Architecture own_;
  int64_t index_;
  int64_t count_;
};

/// Whether every shard would add the same to the layer's output, which is a sum over them.
bool is_bias_of_sum(const std::string& name);
/// Whether every shard would find this parameter's whole gradient, and not its own term of it.
bool has_whole_gradient(const std::string& name);

}  // namespace stitch
