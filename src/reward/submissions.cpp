#include "reward/submissions.h"

#include "common/error.h"
#include "tasks/program_text.h"

namespace stitch {

Program load_program(const fs::path& path) {
  if (!fs::is_directory(path)) return files_in(read_text(path));
  if (!fs::exists(path / kEntryFile))
    throw UserError("the candidate folder ", path.string(), " has no ", kEntryFile);
  Program program;
  for (fs::recursive_directory_iterator entry(path), end; entry != end; ++entry) {
    const fs::path& file = entry->path();
    if (file.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && is_source_file(file)) {
      program[file.lexically_relative(path)] = read_text(file);
    }
  }
  return program;
}

std::vector<Submission> load_submissions(const fs::path& path, uint64_t seed) {
  std::vector<Submission> submissions;
  for (const JsonRow& row : read_json_lines(path)) {
    // Member by member: g++ 12 destroys a nested aggregate twice if a later initialiser throws.
    Submission& submission = submissions.emplace_back();
    submission.id = row.label("id");
    if (submission.id.empty()) submission.id = row.where.substr(row.where.rfind(':') + 1);
    submission.prompt.task.id = submission.id;
    submission.prompt.task.source = row.text("reference");
    submission.program = files_in(row.text("candidate"));
    submission.seed = seed;
  }
  if (submissions.empty()) throw UserError(path.string(), " holds no rows");
  return submissions;
}

}  // namespace stitch
