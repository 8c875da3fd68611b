#include "common/run_files.h"

#include <future>
#include <map>

#include "common/error.h"
#include "common/hash.h"

namespace stitch {

Json starting_metrics(const fs::path& run) {
  const fs::path file = run / kEvaluationsFolder / "step-00000000.json";
  const Json summary = fs::exists(file) ? parse_json(read_file(file)) : Json();
  if (!summary.is_object()) return nullptr;
  Json row{{"step", -1}};
  for (const auto& [name, value] : summary.items()) {
    if (value.is_number() && name != "version" && name != "steps") row["eval/" + name] = value;
  }
  return row;
}

fs::path run_of(const fs::path& folder) {
  if (fs::exists(folder / kCheckpointMarker)) return folder.parent_path().parent_path();
  return folder.filename() == kFinalFolder && !is_run_folder(folder) ? folder.parent_path() : folder;
}

Json checksums_of(const fs::path& folder, const std::function<bool(const std::string&)>& is_wanted) {
  std::map<std::string, std::future<std::string>> work;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const fs::path& file = entry.path();
    if (is_wanted(file.filename())) work[file.filename()] = std::async(std::launch::async, file_digest, file);
  }
  Json checksums = Json::object();
  for (auto& [name, checksum] : work) checksums[name] = checksum.get();
  return checksums;
}

void require_checksums(const Json& written, const Json& now) {
  for (const auto& [name, checksum] : written.items()) {
    if (now.value(name, Json()) != checksum)
      throw UserError(name, now.contains(name) ? " is not as it was written" : " is missing");
  }
}

}  // namespace stitch
