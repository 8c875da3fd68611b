#pragma once

#include <memory>

#include "model/files/safetensors.h"

namespace stitch {

/// The frozen matrices of linear layers that read the same input, one below the other, and then spare rows.
/// An adapter's down matrices are copied there, so that one product serves all.
struct JoinedMatrix {
  at::Tensor rows;
  std::weak_ptr<const void> guest;  ///< Whose down matrices are in the spare rows.
};

/// A tensor in the compute type, and the float32 one to which a backward pass adds; undefined if frozen.
struct Parameter {
  at::Tensor value;
  at::Tensor gradient;
};

/// One version of a model's parameters, by Transformers' and PEFT's names. Copies share their tensors, so
/// the policy, its sampler and its reference hold the frozen weights once.
struct Weights {
  Tensors tensors;
  Tensors gradients;
  std::map<std::string, std::shared_ptr<JoinedMatrix>> joined;  ///< By the name of the first layer in each.
  double lora_scale = 1;

  /// Each is undefined if absent.
  at::Tensor tensor(const std::string& name) const {
    return tensors.contains(name) ? tensors.at(name) : at::Tensor();
  }
  at::Tensor gradient(const std::string& name) const {
    return gradients.contains(name) ? gradients.at(name) : at::Tensor();
  }
  /// Trained tensors are float32, so this cast is where mixed precision happens.
  Parameter parameter(const std::string& name, at::ScalarType type) const {
    return {tensors.contains(name) ? tensors.at(name).to(type) : at::Tensor(), gradient(name)};
  }
};

}  // namespace stitch
