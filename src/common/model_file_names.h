#pragma once

#include <filesystem>
#include <string>

namespace stitch {

/// What the weights beside it were trained on.
inline constexpr const char* kProvenanceFile = "provenance.json";

bool is_tokenizer_file(const std::string& name);

bool is_weights_file(const std::string& name);

/// Whether Stitch saves a part of a model or an adapter under this name.
bool is_model_file(const std::string& name);

/// A digest of its name and of 16 MB from all over it.
std::string stamp_of_file(const std::filesystem::path& file);

/// The same of all weights in a model's folder; empty if there are none.
std::string weights_stamp(const std::filesystem::path& folder);

}  // namespace stitch
