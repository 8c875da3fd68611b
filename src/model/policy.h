#pragma once

// model: the Policy, one definition of the model for sampler and trainer, and its log-probabilities and
// gradients.

#include "model/decoder.h"
#include "model/files/adapter.h"
#include "model/files/model_files.h"

namespace stitch {

/// The model being trained: frozen weights in the compute type, and trained ones in float32. The trained
/// ones lie end to end in one buffer, as do their gradients, so that optimiser and collectives see one
/// tensor.
class Policy {
 public:
  Policy(ModelFiles files, const ModelOptions& options, at::Device device, const Random& random);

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

  /// A buffer laid out like parameters(), as PEFT (an adapter) or Transformers (every weight) loads it.
  SavedFiles saved(const at::Tensor& buffer) const;
  /// Takes the trained weights from a folder with such files.
  void load(const fs::path& folder);
  /// Fills a buffer laid out like parameters() from tensors by name. `source` is for messages.
  void fill(const at::Tensor& buffer, const Tensors& values, const fs::path& source) const;

 private:
  void allocate_trained(Shapes shapes);
  void allocate_joined();

  ModelFiles files_;
  Decoder decoder_;
  std::optional<Json> adapter_config_;  ///< Absent when every weight is trained.
  Weights weights_;
  Shapes trained_;
  at::Tensor parameters_;
  at::Tensor gradient_;
};

}  // namespace stitch
