#include "model/files/hub_bridge.h"

#include "common/error.h"
#include "common/resources.h"

namespace stitch {

HubBridge::HubBridge() : process_({python_path(), "-P", resource("python/stitch/bridge.py")}) {}

Json HubBridge::call(const std::string& operation, const Json& arguments, const std::string& context) {
  process_.write_line(dump({{"operation", operation}, {"arguments", arguments}}));
  const auto line = process_.read_line();
  if (!line) throw Error("the tokenizer's Python process ended with status ", process_.finish());
  Json answer = Json::parse(*line);
  if (answer.contains("error")) throw UserError(context, ": ", answer["error"].get<std::string>());
  return std::move(answer.at("result"));
}

fs::path HubBridge::locate(const std::string& key, const std::string& name,
                           const std::vector<std::string>& patterns) {
  fs::path path = name;
  if (fs::is_directory(path)) return path;
  const bool hub_name =
      std::ranges::count(name, '/') <= 1 && is_name_letter(name.front()) && !fs::exists(path);
  if (!hub_name) throw UserError(key, ": there is no folder ", name);
  return call("download", {{"name", name}, {"patterns", patterns}},
              cat(key, ": ", name, " is no folder, and the model hub did not give it"))
      .get<std::string>();
}

}  // namespace stitch
