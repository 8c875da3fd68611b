#pragma once

// model: the Policy, one definition of the model for sampler and trainer, and its log-probabilities and
// gradients.

#include "model/decoder.h"
#include "model/files/adapter.h"
#include "model/files/model_files.h"

namespace stitch {

/// Throws UserError unless the model can be divided into so many shards.
void require_split(const ModelOptions& options, const Architecture& whole, int64_t shards);

/// The model being trained: frozen weights in the compute type, and trained ones in float32. The trained
/// ones lie end to end in one buffer, as do their gradients, so that optimiser and collectives see one
/// tensor. Of a split model it holds one shard.
class Policy {
 public:
  /// Writes a whole trained parameter, or a tensor of its shape, into `whole`.
  using Source = std::function<void(const std::string& name, const at::Tensor& whole)>;

  Policy(ModelFiles files, const ModelOptions& options, at::Device device, const Random& random,
         ShardPlace place = {});

  const Decoder& decoder() const { return decoder_; }
  const ModelFiles& files() const { return files_; }

  /// The live weights. A backward pass through them adds to gradient().
  const Weights& weights() const { return weights_; }
  /// The weights as they are before any update, untouched by later ones. A new adapter does nothing yet, and
  /// needs no copy.
  Weights starting_weights() const;

  const at::Tensor& parameters() const { return parameters_; }
  const at::Tensor& gradient() const { return gradient_; }
  /// A buffer laid out like parameters(), as views by the parameters' names.
  Tensors by_name(const at::Tensor& buffer) const;
  /// Where a layer's part of such a buffer begins and ends.
  std::pair<int64_t, int64_t> layer_range(int64_t layer) const;

  /// Of the whole model.
  const Shapes& trained_shapes() const { return whole_shapes_; }

  /// A folder that PEFT (an adapter) or Transformers (every weight) loads has these texts, and in this file
  /// the whole trained parameters as stored.
  std::map<std::string, std::string> saved_texts() const;
  std::string weights_file() const { return adapter_config_ ? kAdapterTensorFile : "model.safetensors"; }
  Tensors as_stored(const Tensors& parameters) const;

  /// From such a folder, and from tensors by name, whose `file` is for messages. Both throw UserError unless
  /// the shapes fit.
  Source weights_in(const fs::path& folder) const;
  Source values_in(Tensors values, const fs::path& file) const;
  /// Fills a buffer laid out like parameters().
  void fill(const at::Tensor& buffer, const Source& source) const;

 private:
  void allocate_trained(Shapes shapes);
  void allocate_joined();
  /// Fills this shard's `part` of a parameter, by way of the whole.
  void fill_part(const std::string& name, const at::Tensor& part, const Source& source) const;

  ModelFiles files_;
  Decoder decoder_;
  std::optional<Json> adapter_config_;  ///< Absent when every weight is trained.
  Weights weights_;
  Shapes whole_shapes_;
  Shapes trained_;
  /// What each takes of a buffer. It is the same in every shard, so that AdamW rounds their common parameters
  /// alike.
  std::map<std::string, int64_t> room_;
  at::Tensor parameters_;
  at::Tensor gradient_;
};

}  // namespace stitch
