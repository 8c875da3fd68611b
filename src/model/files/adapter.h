#pragma once

#include "common/random.h"
#include "config/model_options.h"
#include "model/weights.h"

namespace stitch {

/// LoRA matrices with the settings that PEFT needs to load them.
struct Adapter {
  Tensors tensors;
  Json config;

  double scale() const;
};

/// An adapter that does not change the model yet.
Adapter new_adapter(const Architecture& architecture, const LoraOptions& options, const Random& random);

/// Throws UserError if the folder holds anything but plain LoRA on this architecture's linear layers.
Adapter read_adapter(const Architecture& architecture, const fs::path& folder);

/// As PEFT loads it.
SavedFiles adapter_files(const Adapter& adapter);

/// The linear layers that a new adapter covers.
Shapes adapted_layers(const Architecture& architecture, const LoraOptions& options);

}  // namespace stitch
