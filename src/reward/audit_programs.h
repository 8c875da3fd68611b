#pragma once

#include "common/resources.h"
#include "reward/scorer.h"

namespace stitch {

/// A program of data/audit, which builds on the task's own source.
inline Submission audit_submission(const Task& task, const std::string& file, uint64_t seed) {
  return {task.id,
          {.task = task},
          {{kEntryFile, read_text(resource("data/audit") / file)}, {"task.py", task.source}},
          seed};
}

}  // namespace stitch
