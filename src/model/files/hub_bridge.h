#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/json.h"
#include "common/subprocess.h"

namespace stitch {

/// The Python process that runs Hugging Face's downloads, tokenizers and chat templates.
class HubBridge {
 public:
  HubBridge();

  /// The result of one operation of python/stitch/bridge.py. A refusal throws UserError, after `context`.
  Json call(const std::string& operation, const Json& arguments, const std::string& context);

  /// `name` itself if it is a folder. Otherwise the folder of that hub model, once it has the files that
  /// match `patterns`. `key` is the setting that gave the name.
  fs::path locate(const std::string& key, const std::string& name, const std::vector<std::string>& patterns);

 private:
  Subprocess process_;
};

}  // namespace stitch
