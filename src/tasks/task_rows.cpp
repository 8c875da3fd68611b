#include "tasks/task_rows.h"

#include "common/error.h"
#include "common/resources.h"
#include "common/subprocess.h"

namespace stitch {
namespace {

std::vector<JsonRow> read_parquet(const fs::path& path, const std::vector<std::string>& wanted) {
  std::vector<std::string> command{python_path(), "-P", resource("python/stitch/parquet.py"), path};
  command.insert(command.end(), wanted.begin(), wanted.end());
  Subprocess reader(command);
  std::vector<JsonRow> rows;
  size_t bytes = 0;
  while (const auto line = reader.read_line()) {
    bytes += line->size();
    if (bytes > kMaxDataMb << 20U) throw UserError(path.string(), " unpacks to over ", kMaxDataMb, " MB");
    rows.push_back({parse_json(*line), cat(path.string(), ", row ", rows.size() + 1)});
    const JsonRow& row = rows.back();
    if (row.value.is_string())
      throw UserError("cannot read ", path.string(), ": ", row.value.get<std::string>());
    if (!row.value.is_object()) throw UserError(row.where, ": a value is neither text nor a finite number");
  }
  if (const int status = reader.finish(); status != 0)
    throw Error("the reader of ", path.string(), " ended with status ", status);
  return rows;
}

}  // namespace

std::vector<JsonRow> read_rows(const fs::path& path, const Columns& columns, RowKind kind) {
  const std::vector<std::string> of_samples{"program", "feedback", "speedup", "subtask",
                                            "skill",   "messages", "reply",   "reasoning"};
  std::vector<std::string> fields{"reference",  "code", "task",  "level",   "name",
                                  "problem_id", "id",   "split", "held_out"};
  std::vector<std::string> wanted = fields;
  fields.insert(fields.end(), of_samples.begin(), of_samples.end());
  if (kind == RowKind::sample) wanted = fields;
  wanted.insert(wanted.end(), {"holdout", "is_held_out"});
  Columns names;
  for (const auto& [field, text] : columns) {
    if (std::ranges::count(fields, field) == 0)
      throw UserError("data.columns.", field, " is no field of a task or a sample; did you mean ",
                      nearest(field, fields), "?");
    const Json name = Json::parse(text);
    wanted.push_back(names[field] = name.is_string() ? name.get<std::string>() : text);
  }
  std::vector<JsonRow> rows =
      lower(path.extension()) == ".parquet" ? read_parquet(path, wanted) : read_json_lines(path);
  for (const auto& [field, name] : names) {
    // The names may be meant for the other kind of file, or for another one of this kind.
    const bool is_for_samples = std::ranges::count(of_samples, field) > 0;
    if (is_for_samples && kind == RowKind::task) continue;
    bool found = rows.empty() ||
                 (kind == RowKind::sample && (!is_for_samples || field == "reply" || field == "reasoning"));
    for (JsonRow& row : rows) {
      found = found || row.has(field) || (field == "reference" && row.has("code")) ||
              (is_for_samples && row.has("skill"));
      if (!row.value.contains(name)) continue;
      Json value = row.value[name];
      row.value[field] = std::move(value);
      found = true;
    }
    // A misspelt split would put held-out tasks into training.
    if (!found) throw UserError("data.columns.", field, ": ", path.string(), " has no column ", name);
  }
  return rows;
}

}  // namespace stitch
