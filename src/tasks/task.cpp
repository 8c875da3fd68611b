#include "tasks/task.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <regex>
#include <set>

#include "common/error.h"
#include "common/hash.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

constexpr const char* kWhatATaskNeeds =
    "A task is a Python file with a torch.nn.Module named Model; get_inputs(), which returns a list of the "
    "arguments of forward; and get_init_inputs(), which returns those of the constructor. "
    "data/prompts/example_task.py is one";

bool means_held_out(const std::string& name) {
  static const std::regex kName("(is)?(heldout|holdout)(tasks|set|split)?|test(tasks|set|split)|istest");
  return std::regex_match(plain_name(name), kName);
}

/// Whether the name is that of a split which is not for training. The task is then marked as in it.
bool mark_split(Task& task, const std::string& name) {
  const bool validation =
      std::set<std::string>{"validation", "valid", "val", "dev"}.contains(plain_name(name));
  if (!validation && plain_name(name) != "test" && !means_held_out(name)) return false;
  task.validation = validation && (task.validation || !task.held_out);
  task.held_out = true;
  return true;
}

/// The names that a task must define and `source` does not.
std::vector<std::string> missing_names(const std::string& source) {
  std::vector<std::string> names{"Model", "get_inputs", "get_init_inputs"};
  std::erase_if(names, [&](const std::string& name) { return defines(source, name); });
  return names;
}

void require_task(const std::string& source, const std::string& where) {
  if (ends_unclosed(source)) throw UserError(where, " is not a task: a bracket or a string is never closed");
  if (const auto missing = missing_names(source); !missing.empty()) {
    throw UserError(where, " is not a task: it does not define ", join(missing, ", "), ". ", kWhatATaskNeeds);
  }
}

bool is_python(const fs::path& file) { return lower(file.extension()) == ".py"; }

/// 2 for "level2" or "Level_2"; 0 for any other kind of name.
int level_of(const std::string& name) {
  const std::string plain = plain_name(name);
  const bool is_level = plain.starts_with("level") && plain.size() > 5 && plain.size() < 9 &&
                        plain.find_first_not_of("0123456789", 5) == std::string::npos;
  return is_level ? std::stoi(plain.substr(5)) : 0;
}

/// The id starts at the level's folder, so that it is the same whichever folder above it was named.
Task file_task(const fs::path& root, const fs::path& relative, std::string source) {
  Task task{.source = std::move(source)};
  // The two folders above count too: the user may have named level1/held_out itself.
  const fs::path above = fs::weakly_canonical(fs::absolute(root));
  for (const fs::path& folder : {above.parent_path().filename(), above.filename()}) {
    task.held_out = task.held_out || means_held_out(folder);
    if (level_of(folder) != 0) task.level = level_of(folder);
  }
  // So does the name of a split that lies beside the one for training.
  for (fs::path folder = above; folder.has_relative_path(); folder = folder.parent_path()) {
    if (std::error_code unreadable; fs::is_directory(folder.parent_path() / "train", unreadable))
      mark_split(task, folder.filename());
  }
  fs::path id = task.level != 0 ? cat("level", task.level) : "";
  for (const fs::path& folder : relative.parent_path()) {
    mark_split(task, folder);
    if (level_of(folder) != 0) {
      task.level = level_of(folder);
      id = cat("level", task.level);
    } else if (!means_held_out(folder)) {
      id /= folder;
    }
  }
  task.id = id / relative.stem();
  return task;
}

/// Follows links, but for those that lead back to a folder on the way there.
void add_python_files(const fs::path& folder, std::vector<fs::path> way, std::vector<fs::path>& files) {
  const fs::path real = fs::canonical(folder);
  if (std::ranges::any_of(way, [&](const fs::path& earlier) {
        return std::ranges::mismatch(real, earlier).in1 == real.end();
      }))
    return;
  way.push_back(real);
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (std::error_code loops; !entry.exists(loops))
      throw UserError(entry.path().string(), " is a link to ", fs::read_symlink(entry).string(),
                      ", which does not exist");
    if (entry.is_directory()) {
      add_python_files(entry, way, files);
    } else if (is_python(entry) && entry.is_regular_file()) {
      files.push_back(entry);
    }
  }
}

/// A candidate or a helper is not, but a task with a slip in it is.
bool is_meant_as_task(const std::string& source) {
  const size_t missing = missing_names(source).size();
  if (missing == 0) return true;
  if (defines(source, "ModelNew")) return false;
  return missing == 1 || defines(source, "get_init_inputs") ||
         (ends_unclosed(source) && source.find("class Model") != std::string::npos);
}

std::vector<Task> load_folder(fs::path root) {
  // The rest of a KernelBench checkout holds prompt examples that look like tasks.
  if (fs::is_directory(root / "KernelBench" / "level1")) root /= "KernelBench";
  std::vector<fs::path> files;
  add_python_files(root, {}, files);
  std::ranges::sort(files);
  std::vector<Task> tasks;
  std::map<fs::path, size_t> places;  // A file that links lead to is one task.
  for (const fs::path& file : files) {
    std::string source = read_text(file);
    if (!is_meant_as_task(source)) continue;
    require_task(source, file);
    const fs::path relative = file.lexically_relative(root);
    Task task = file_task(root, relative, std::move(source));
    const auto [place, is_new] = places.emplace(fs::canonical(file), tasks.size());
    if (is_new) {
      tasks.push_back(std::move(task));
      continue;
    }
    Task& kept = tasks[place->second];
    if (place->first == fs::canonical(root) / relative) std::swap(kept, task);
    if (task.held_out) mark_split(kept, task.validation ? "validation" : "test");
  }
  return tasks;
}

void mark_split_of(const JsonRow& row, Task& task) {
  for (const auto& [key, value] : row.value.items()) {
    if (value.is_null()) continue;
    if (plain_name(key) == "split") {
      const std::string split = plain_name(std::string(trim(row.text(key))));
      if (split.empty() || split == "train" || mark_split(task, split)) continue;
      throw UserError(row.where, ": the field \"", key,
                      "\" must be train, test, validation or held_out; found \"", head(split, 40), "\"");
    }
    if (!means_held_out(key)) continue;
    const std::string word = value.is_boolean() ? dump(value) : lower(row.label(key));
    if (word == "true" || word == "yes" || word == "1") {
      mark_split(task, "test");
    } else if (word != "false" && word != "no" && word != "0" && !word.empty()) {
      throw UserError(row.where, ": the field \"", key, "\" must be true or false; found \"", head(word, 40),
                      "\"");
    }
  }
}

}  // namespace

std::string file_name(const Task& task) {
  constexpr size_t kNameBytes = 100;
  const std::string name = keep_name_letters(std::string(head(task.id, kNameBytes)), '-');
  return cat(name, "-", digest({task.source}).substr(0, 8));
}

Task parse_task(const JsonRow& row) {
  const bool has_code = row.value.contains("code") && !row.value.contains("reference");
  Task task{.id = row.label("task"), .source = row.text(has_code ? "code" : "reference")};
  require_task(task.source, row.where + ": the reference");
  mark_split_of(row, task);
  const std::string level = row.label("level");
  task.level = std::max(level_of(level), level_of("level" + level));
  task.number = row.label("problem_id");
  const std::string folder = task.level != 0 ? cat("level", task.level, "/") : "";
  for (const char* key : {"name", "problem_id"}) {
    if (const std::string name = row.label(key); task.id.empty() && !name.empty()) task.id = folder + name;
  }
  if (task.id.empty()) task.id = row.label("id");
  if (task.id.empty()) task.id = "task-" + code_digest(task.source).substr(0, 12);
  return task;
}

std::vector<Task> load_tasks(const fs::path& path, const Columns& columns) {
  std::vector<Task> tasks;
  if (fs::is_directory(path)) {
    try {
      tasks = load_folder(path);
    } catch (const fs::filesystem_error& error) {
      throw UserError("cannot read the tasks in ", path.string(), ": ", error.code().message());
    }
  } else if (is_python(path)) {
    tasks.push_back(file_task(fs::absolute(path).parent_path(), path.filename(), read_text(path)));
    require_task(tasks.front().source, path);
  } else {
    for (const JsonRow& row : read_rows(path, columns, RowKind::task)) tasks.push_back(parse_task(row));
  }
  if (tasks.empty()) {
    throw UserError(path.string(), " holds no task. ", kWhatATaskNeeds);
  }
  return tasks;
}

}  // namespace stitch
