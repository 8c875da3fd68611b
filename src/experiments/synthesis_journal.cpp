#include "experiments/synthesis_journal.h"

#include "common/error.h"

namespace stitch::synth {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

Journal::Journal(const fs::path& folder, const Json& recipe)
    : lock_(lock_folder("--out", folder)), path_(folder / "synthesis.jsonl") {
  if (fs::exists(fs::symlink_status(path_))) {
    read(recipe);
  } else {
    write_file_atomically(path_, dump({{"version", kFormatVersion}, {"recipe", recipe}}) + "\n");
  }
}

void Journal::read(const Json& recipe) {
  const std::string bytes = read_file(path_);
  const Json header = Json::parse(bytes.substr(0, bytes.find('\n')), nullptr, false);
  if (!header.is_object() || !header.value("recipe", Json()).is_object() ||
      header.value("version", Json()) != kFormatVersion || bytes.find('\n') == std::string::npos) {
    throw UserError(path_.string(), " is no journal of version ", kFormatVersion, "; name another --out");
  }
  for (const auto& [key, value] : recipe.items()) {
    const Json before = header.at("recipe").value(key, Json());
    if (before == value) continue;
    throw UserError(path_.parent_path().string(), " was begun with another ", key, " (", dump(before),
                    ", now ", dump(value), "); give the same, or name another --out");
  }
  // A crash may have cut the last row short.
  if (!bytes.ends_with('\n')) fs::resize_file(path_, bytes.rfind('\n') + 1);
  const std::vector<JsonRow> rows = read_json_lines(path_);
  for (size_t i = 1; i < rows.size(); ++i) {
    const JsonRow& row = rows[i];
    earlier_.push_back({{row.text("task"), row.text("finding"), row.text("reason")}, row.text("digest")});
  }
}

void Journal::add(const Entry& entry) {
  Json row = entry.finding;
  row["digest"] = entry.digest;
  OutputFile file(path_, OutputFile::Mode::append);
  file.write(dump(row) + "\n");
  file.sync();
}

}  // namespace stitch::synth
