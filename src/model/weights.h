#pragma once

#include "model/safetensors.h"

namespace stitch {

constexpr const char* kLoraDown = ".lora_A.weight";  ///< After a linear layer's name: [rank, inputs].
constexpr const char* kLoraUp = ".lora_B.weight";    ///< [outputs, rank].

/// One version of a model's parameters, by Transformers' and PEFT's names. Copies share their tensors, so
/// the policy, its sampler and its reference hold the frozen weights once.
struct Weights {
  Tensors tensors;
  double lora_scale = 1;
};

}  // namespace stitch
