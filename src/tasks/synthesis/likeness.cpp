#include "tasks/synthesis/likeness.h"

#include <algorithm>

#include "common/hash.h"
#include "common/resources.h"
#include "common/text.h"
#include "config/layers.h"
#include "tasks/python_source.h"

namespace stitch::synth {
namespace {

/// nn.MaxPool2d and F.max_pool2d come out the same, and so do relu and relu_.
std::string plain(std::string name) {
  std::erase(name, '_');
  return lower(std::move(name));
}

/// The lines that are neither imports nor part of a function that draws inputs.
std::vector<std::string> model_lines(const std::string& source) {
  std::vector<std::string> lines;
  bool skipped = false;
  for (std::string& line : split(without_comments(source), '\n')) {
    if (!line.empty() && is_name_letter(line.front())) {
      skipped = line.starts_with("def get_inputs") || line.starts_with("def get_init_inputs") ||
                line.starts_with("import ") || line.starts_with("from ");
    }
    if (!skipped) lines.push_back(std::move(line));
  }
  return lines;
}

/// Whether a name, between these parts of its line, may be PyTorch's rather than the task's or Python's own.
bool is_library_name(std::string_view before, const std::string& name, std::string_view after) {
  if (before.ends_with('.')) return !before.ends_with("self.") && !before.ends_with("math.");
  const bool is_builtin = name == "min" || name == "max" || name == "sum" || name == "abs";
  return after.starts_with('(') && !is_builtin && !before.ends_with("def ") && !before.ends_with("class ");
}

}  // namespace

Likeness::Likeness(Dataset dataset) : dataset_(std::move(dataset)) {
  const fs::path file = resource("data/synthesis/spellings.yaml");
  Settings settings;
  add_yaml(settings, read_text(file), file.string());
  for (const auto& [key, setting] : settings) {
    if (!key.starts_with("operations.")) continue;
    for (const std::string& spelling : setting.items) meanings_[plain(spelling)].insert(key);
  }
  for (const auto* prompts : {&dataset_.held_out, &dataset_.validation, &dataset_.copies}) {
    for (const Prompt& prompt : *prompts) {
      held_.insert(operations(prompt.task.source));
      codes_.insert(code_digest(prompt.task.source));
    }
  }
}

bool Likeness::is_held_out(const Task& task) const {
  return held_.contains(operations(task.source)) || dataset_.is_held_out(task);
}

std::string Likeness::digest() const { return stitch::digest({codes_.begin(), codes_.end()}).substr(0, 16); }

Names Likeness::operations(const std::string& source) const {
  Names found;
  const auto note = [&](const std::string& spelling) {
    const auto meaning = meanings_.find(plain(spelling));
    if (meaning != meanings_.end()) found.insert(meaning->second.begin(), meaning->second.end());
  };
  for (const std::string& line : model_lines(source)) {
    // At the start of a line, it marks a decorator.
    if (trim(line).find('@', 1) != std::string_view::npos) note("matmul");
    for (auto start = line.begin();
         (start = std::find_if(start, line.end(), is_name_letter)) != line.end();) {
      const auto end = std::find_if_not(start, line.end(), is_name_letter);
      const std::string name(start, end);
      if (is_library_name({line.begin(), start}, name, {end, line.end()})) note(name);
      start = end;
    }
  }
  return found;
}

}  // namespace stitch::synth
