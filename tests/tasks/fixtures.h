#pragma once

#include "support/support.h"
#include "tasks/dataset.h"

namespace stitch {

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

/// A small task. Each factor gives another model.
inline std::string task_source(int factor = 2) {
  return replaced(read_text(test_file("tasks/files/scale.py")), "* 2", cat("* ", factor));
}

inline std::string write_rows(const fs::path& path, const std::vector<Json>& rows) {
  std::string text;
  for (const Json& row : rows) text += dump(row) + "\n";
  write_file(path, text);
  return path;
}

inline size_t count_of(const std::vector<Prompt>& prompts, Skill skill) {
  return std::ranges::count(prompts, skill, &Prompt::skill);
}

}  // namespace stitch
