#include "cli/output.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "common/run_files.h"
#include "sandbox/verdict.h"

namespace stitch {

void check_output(const std::string& flag, const fs::path& file, const OutputKind& kind,
                  const std::vector<std::string>& inputs) {
  std::error_code absent;
  for (const std::string& input : inputs) {
    if (fs::equivalent(file, input, absent)) throw UserError(flag, " ", file.string(), " is the input file");
  }
  // These may be empty, or have been replaced by rescored rows.
  const fs::path folder = fs::weakly_canonical(fs::absolute(file), absent).parent_path();
  for (const char* name : {kConfigFile, kMetricsFile, kSamplesFile}) {
    if (is_run_folder(folder) && fs::equivalent(file, folder / name, absent))
      throw UserError(flag, ": ", file.string(), " belongs to the run in ", folder.string(),
                      "; choose another ", flag);
  }
  require_replaceable(flag, file, kind);
  require_writable(flag, file);
}

OutputKind verdict_rows(std::string name, const std::vector<std::string>& fields,
                        const std::vector<std::string>& optional_fields) {
  std::set<std::string> known(fields.begin(), fields.end());
  known.insert(optional_fields.begin(), optional_fields.end());
  const Json verdict = Verdict{};
  for (const auto& field : verdict.items()) known.insert(field.key());
  return rows_kind(std::move(name), [fields, known](const Json& row) {
    return std::ranges::all_of(fields, [&](const std::string& field) { return row.contains(field); }) &&
           std::ranges::all_of(row.get_ref<const Json::object_t&>(),
                               [&](const auto& field) { return known.contains(field.first); });
  });
}

bool names_kernel_files(const fs::path& verdicts) {
  return read_part(verdicts, 0, 512).find("_kernel.py\"") != std::string::npos;
}

}  // namespace stitch
