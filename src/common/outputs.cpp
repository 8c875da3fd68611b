#include "common/outputs.h"

#include <algorithm>
#include <fstream>

#include "common/error.h"

namespace stitch {

OutputKind rows_kind(std::string name, std::function<bool(const Json&)> is_own) {
  return {std::move(name), [is_own = std::move(is_own)](const fs::path& path) {
            std::ifstream file(path);
            size_t rows = 0;
            std::string line;
            for (; std::getline(file, line) && !file.eof(); ++rows) {
              const Json row = parse_json(line);
              if (!row.is_object() || !is_own(row) || dump(row) != line) return false;
            }
            return rows > 0 && (line.empty() || (line.starts_with('{') && parse_json(line).is_discarded()));
          }};
}

OutputKind marked_kind(std::string name, std::vector<std::string> marks) {
  return {std::move(name), [marks = std::move(marks)](const fs::path& path) {
            const std::string start = read_part(path, 0, 1024);
            return std::ranges::any_of(
                marks, [&](const std::string& mark) { return start.find(mark) != std::string::npos; });
          }};
}

void require_replaceable(const std::string& setting, const fs::path& file, const OutputKind& kind) {
  std::error_code absent;
  if (fs::is_directory(file, absent)) throw UserError(setting, ": ", file.string(), " is a folder");
  if (!fs::is_regular_file(file, absent) || fs::is_empty(file) || kind.recognises(file)) return;
  throw UserError(setting, ": ", file.string(), " would be replaced, but holds something other than ",
                  kind.name, "; move it, or choose another ", setting);
}

}  // namespace stitch
