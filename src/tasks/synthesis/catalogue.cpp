#include "tasks/synthesis/catalogue.h"

#include <algorithm>

#include "common/hash.h"
#include "common/text.h"
#include "tasks/synthesis/checks.h"

namespace stitch::synth {
namespace {

constexpr int kFormatVersion = 1;
constexpr Range kWeight = above(0).up_to(1e6);
constexpr Range kAmount = at_least(1).up_to(1e15);

Layout read_layout(const Heading& heading) {
  Layout layout{.dimensions = heading->texts("dimensions", ""),
                .draw = heading.text("draw", "torch.randn({shape})"),
                .words = heading.texts("words")};
  for (const std::string& name : heading.names("numbers")) {
    layout.numbers[name] = (heading / "numbers")->integer(name, 0, at_least(0), "");
  }
  return layout;
}

SizeClass read_size(const Heading& heading) {
  SizeClass size{.least_elements = heading->integer("least_elements", 1, kAmount, ""),
                 .most_elements = heading->integer("most_elements", int64_t{1} << 28U, kAmount, ""),
                 .most_work = heading->integer("most_work", int64_t{1} << 40U, kAmount, "")};
  for (const std::string& layout : heading.names("inputs")) {
    const Heading inputs = heading / "inputs";
    Choices<int64_t>& choices = size.inputs[layout];
    for (const std::string& dimension : inputs.names(layout)) {
      choices[dimension] = (inputs / layout)->integers(dimension, kAmount, "");
    }
  }
  return size;
}

/// What an operator and its kind may both state.
void add_rules(Operator& step, const Heading& heading) {
  if (Names takes = heading.set("takes"); !takes.empty()) step.takes = std::move(takes);
  step.leaves.merge(heading.set("leaves"));
  step.keeps.merge(heading.set("keeps"));
  step.not_after.merge(heading.set("not_after"));
}

Operator read_operator(const Heading& root, const std::string& key) {
  const Heading heading = root / "operators" / key;
  Operator step{.name = heading.text("name", key),
                .kind = heading.text("kind"),
                .weight = heading->number("weight", 1, kWeight, ""),
                .gives = heading.text("gives"),
                .numbers = heading.choices("numbers"),
                .words = heading.choices("words"),
                .needs = heading->texts("needs", ""),
                .shape = heading.texts("shape"),
                .work = heading.text("work", "N"),
                .scratch = heading.text("scratch", "N"),
                .inputs = heading.texts("inputs"),
                .says = heading.text("says", "{name}"),
                .defines = heading.text("defines"),
                .init = heading.text("init"),
                .forward = heading.text("forward")};
  step.words.merge(root.choices("words"));
  step.leaves.insert(step.kind);
  add_rules(step, root / "kinds" / step.kind);
  add_rules(step, heading);
  return step;
}

Plan read_plan(const Heading& heading) {
  Plan plan{.level = static_cast<int>(heading->integer("level", 0, at_least(1).up_to(3), "")),
            .weight = heading->number("weight", 1, kWeight, ""),
            .inputs = heading->texts("inputs", "")};
  std::istringstream steps(heading.text("steps"));
  for (std::string word; steps >> word;) {
    const bool optional = word.ends_with('?');
    const std::vector<std::string> kinds = split(word.substr(0, word.size() - (optional ? 1 : 0)), '|');
    plan.slots.push_back({{kinds.begin(), kinds.end()}, optional});
  }
  return plan;
}

std::string digest_of(const Settings& settings) {
  std::string text;
  for (const auto& [key, setting] : settings)
    text += cat(key, '\x1e', trim(join(setting.items, "\x1f")), '\x1e');
  return digest({text}).substr(0, 16);
}

}  // namespace

bool is_position(const std::string& dimension) { return dimension != "B" && dimension != "C"; }

Scope Layout::scope(const std::vector<int64_t>& shape) const {
  Scope scope{.numbers = numbers, .words = words};
  std::vector<std::string> sizes;
  int64_t elements = 1;
  int64_t positions = 1;
  std::optional<int64_t> shortest;
  for (size_t i = 0; i < shape.size(); ++i) {
    scope.numbers[dimensions[i]] = shape[i];
    sizes.push_back(std::to_string(shape[i]));
    elements *= shape[i];
    if (!is_position(dimensions[i])) continue;
    positions *= shape[i];
    shortest = std::min(shape[i], shortest.value_or(shape[i]));
  }
  scope.numbers.insert({{"N", elements}, {"P", positions}, {"S", shortest.value_or(1)}});
  scope.words["shape"] = join(sizes, ", ");
  return scope;
}

Catalogue load_catalogue(const fs::path& file) {
  Settings settings;
  add_yaml(settings, read_text(file), file.string());
  const Heading root(settings, file.string());
  if (root->integer("version", kFormatVersion, at_least(1), "") != kFormatVersion) {
    root.reject("version", cat("this release reads catalogues of version ", kFormatVersion));
  }
  Catalogue catalogue{.file = file.string(), .digest = digest_of(settings)};
  for (const std::string& name : root.names("layouts"))
    catalogue.layouts[name] = read_layout(root / "layouts" / name);
  for (const std::string& name : root.names("sizes"))
    catalogue.sizes[name] = read_size(root / "sizes" / name);
  for (const std::string& name : root.names("kinds")) {
    Operator unused;  // A kind that has no operator yet is no mistake.
    add_rules(unused, root / "kinds" / name);
  }
  for (const std::string& name : root.names("operators"))
    catalogue.operators.push_back(read_operator(root, name));
  for (const std::string& name : root.names("plans"))
    catalogue.plans.push_back(read_plan(root / "plans" / name));
  // First, since a misspelt key is also a missing one.
  root->reject_unknown_keys();
  check_catalogue(root, catalogue);
  return catalogue;
}

}  // namespace stitch::synth
