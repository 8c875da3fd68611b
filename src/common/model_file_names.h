#pragma once

#include <string>

namespace stitch {

bool is_tokenizer_file(const std::string& name);

/// Whether Stitch saves a part of a model or an adapter under this name.
bool is_model_file(const std::string& name);

}  // namespace stitch
