#include "common/run_files.h"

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

}  // namespace stitch
