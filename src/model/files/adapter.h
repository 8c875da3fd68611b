#pragma once

#include "common/random.h"
#include "config/model_options.h"
#include "model/weights.h"

namespace stitch {

constexpr const char* kAdapterConfigFile = "adapter_config.json";
constexpr const char* kAdapterTensorFile = "adapter_model.safetensors";

/// LoRA matrices with the settings that PEFT needs to load them.
struct Adapter {
  Tensors tensors;
  Json config;

  double scale() const;
};

/// PEFT's settings for a new adapter.
Json adapter_config(const Architecture& architecture, const LoraOptions& options);

/// An adapter that does not change the model yet.
Adapter new_adapter(const Architecture& architecture, const LoraOptions& options, const Random& random);

/// Throws UserError if the folder holds anything but plain LoRA on this architecture's linear layers.
Adapter read_adapter(const Architecture& architecture, const fs::path& folder);

/// LoRA matrices under the names by which PEFT loads them.
Tensors with_peft_names(const Architecture& architecture, const Tensors& matrices);

/// The linear layers and stacks of experts that a new adapter covers.
Shapes adapted_layers(const Architecture& architecture, const LoraOptions& options);
/// Of the two matrices for each of such layers. Those of a stack hold all its experts', laid out as in PEFT.
Shapes adapter_shapes(const Shapes& layers, int64_t rank);
/// Views of a stack's matrices: down [experts, rank, inputs] and up [experts, outputs, rank].
std::pair<at::Tensor, at::Tensor> factors_by_expert(const Tensors& adapter, const std::string& stack,
                                                    int64_t experts);

}  // namespace stitch
