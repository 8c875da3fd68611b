#include "tasks/held_out.h"

#include <algorithm>

#include "common/text.h"
#include "tasks/python_source.h"

namespace stitch {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool is_number(std::string_view text) { return text.find_first_not_of(kDigits) == std::string_view::npos; }

/// "level1/19" for "level1/19_ReLU", since samples name a problem by level and number alone.
std::string without_title(const std::string& id) {
  const size_t number = id.find('/') + 1;
  const size_t end = id.find_first_not_of(kDigits, number);
  return number > 0 && end > number && end != std::string::npos && id[end] == '_' ? id.substr(0, end) : id;
}

/// Ids such as "7", "model" and "level1/7" recur in sets that have nothing in common.
bool is_distinctive(const Task& task) {
  return task.level != 0 && !is_number(std::string_view(task.id).substr(task.id.find('/') + 1));
}

}  // namespace

std::string name_in_level(const Task& task) {
  return task.number.empty() ? task.id.substr(task.id.rfind('/') + 1) : task.number;
}

bool has_id(const Task& task, const std::string& id) {
  const std::string name = name_in_level(task);
  return without_title(task.id) == without_title(id) ||
         (task.level != 0 && without_title(cat("level", task.level, "/", name)) == without_title(id));
}

HeldOutIndex::HeldOutIndex(const std::vector<std::vector<Task>>& sets, std::vector<std::string> ids)
    : named_(std::move(ids)) {
  std::vector<std::set<std::string>> models_by_set;
  for (const std::vector<Task>& tasks : sets) {
    std::set<std::string>& models = models_by_set.emplace_back();
    for (const Task& task : tasks) {
      if (!task.held_out) continue;
      held_code_.insert(code_digest(task.source, OwnNames::ignore));
      if (const std::string model = model_digest(task.source, OwnNames::ignore); !model.empty())
        models.insert(model);
      if (!is_number(task.id)) held_ids_.insert({task.id, without_title(task.id)});
    }
    held_models_.insert(models.begin(), models.end());
  }
  for (size_t set = 0; set < sets.size(); ++set) {
    for (const Task& task : sets[set]) {
      if (task.held_out) continue;
      // A set that puts two sizes of one model on both sides of its split means them as two tasks.
      const std::string model = model_digest(task.source, OwnNames::ignore);
      const bool resized = held_models_.contains(model) && !models_by_set[set].contains(model);
      const bool revised = is_distinctive(task) && held_ids_.contains(task.id);
      if (!resized && !revised) training_code_.insert(code_digest(task.source, OwnNames::ignore));
    }
  }
}

bool HeldOutIndex::contains(const Task& task) const {
  return contains(task, code_digest(task.source, OwnNames::ignore),
                  [&] { return model_digest(task.source, OwnNames::ignore); });
}

bool HeldOutIndex::contains(const Task& task, const std::string& code,
                            const std::function<std::string()>& model) const {
  if (task.held_out || held_code_.contains(code)) return true;
  if (std::ranges::any_of(named_, [&](const std::string& id) { return has_id(task, id); })) return true;
  if (training_code_.contains(code)) return false;
  return held_models_.contains(model()) || held_ids_.contains(task.id);
}

}  // namespace stitch
