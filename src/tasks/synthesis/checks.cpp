#include "tasks/synthesis/checks.h"

#include <algorithm>

#include "common/text.h"

namespace stitch::synth {
namespace {

template <typename Value>
Names keys_of(const std::map<std::string, Value>& map) {
  Names keys;
  for (const auto& entry : map) keys.insert(entry.first);
  return keys;
}

Scope any_scope(const Layout& layout) {
  return layout.scope(std::vector<int64_t>(layout.dimensions.size(), 1));
}

void check_layout(const Heading& heading, const Layout& layout) {
  heading.require("dimensions", !layout.dimensions.empty());
  Names taken{"S", "P", "N", "M"};
  for (const std::string& dimension : layout.dimensions) {
    if (is_name(dimension) && taken.insert(dimension).second) continue;
    heading.reject("dimensions",
                   cat("expected different names, other than S, P, N and M; found \"", dimension, "\""));
  }
  for (const auto& entry : layout.numbers) {
    if (taken.contains(entry.first))
      heading.reject("numbers." + entry.first, "expected a name other than the dimensions, S, P, N and M");
  }
  heading.check("draw", [&] { any_scope(layout).fill(layout.draw); });
}

void check_size(const Heading& heading, const SizeClass& size, const Catalogue& catalogue) {
  for (const auto& [layout, choices] : size.inputs) {
    heading.require_among("inputs." + layout, {layout}, keys_of(catalogue.layouts), "layout");
    const std::vector<std::string>& dimensions = catalogue.layouts.at(layout).dimensions;
    const Heading inputs = heading / "inputs" / layout;
    for (const std::string& name : keys_of(choices)) {
      inputs.require_among(name, {name}, {dimensions.begin(), dimensions.end()}, "dimension");
    }
    for (const std::string& name : dimensions)
      inputs.require(name, choices.contains(name) && !choices.at(name).empty());
  }
  for (const Plan& plan : catalogue.plans) {
    for (const std::string& layout : plan.inputs)
      heading.require("inputs." + layout, size.inputs.contains(layout));
  }
}

/// Each key gets the names that it will have when a task is composed.
void check_texts(const Heading& heading, const Operator& step, const Layout& taken, const Layout& given) {
  std::string name;
  heading.check("name", [&] { name = Scope{taken.numbers, taken.words}.fill(step.name).value_or(""); });
  if (!is_name(name)) heading.reject("name", cat("\"", name, "\" is no name in Python"));

  const Scope before = any_scope(taken);
  Scope scope = before;
  const auto evaluate = [&](const std::string& key, const std::string& expression, const Scope& names) {
    heading.check(key, [&] { names.evaluate(expression); });
  };
  for (const auto& [number, choices] : step.numbers) {
    for (const std::string& choice : choices) evaluate("numbers." + number, choice, before);
    if (number == "M" || !scope.numbers.emplace(number, 1).second) {
      heading.reject("numbers." + number, "that name belongs to the layout");
    }
  }
  for (const auto& [dimension, expression] : step.shape) {
    Names known(given.dimensions.begin(), given.dimensions.end());
    known.insert("S");
    heading.require_among("shape." + dimension, {dimension}, known, "dimension");
    evaluate("shape." + dimension, expression, scope);
  }
  for (const std::string& dimension : given.dimensions) {
    heading.require("shape." + dimension,
                    step.shape.contains(dimension) || std::ranges::count(taken.dimensions, dimension) > 0);
  }
  scope.numbers["M"] = 1;
  for (const std::string& need : step.needs) evaluate("needs", need, scope);
  evaluate("work", step.work, scope);
  evaluate("scratch", step.scratch, scope);

  for (const auto& entry : step.words) scope.words[entry.first] = "";
  scope.words["name"] = name;
  Texts templates{
      {"says", step.says}, {"defines", step.defines}, {"init", step.init}, {"forward", step.forward}};
  for (const auto& [input, draw] : step.inputs) templates["inputs." + input] = draw;
  for (const auto& entry : templates) heading.check(entry.first, [&] { scope.fill(entry.second); });
}

void check_rules(const Heading& heading, const Catalogue& catalogue, const Names& traits) {
  heading.require_among("takes", heading.set("takes"), keys_of(catalogue.layouts), "layout");
  for (const char* key : {"keeps", "not_after"})
    heading.require_among(key, heading.set(key), traits, "trait or kind");
}

void check_operator(const Heading& heading, const Operator& step, const Catalogue& catalogue) {
  heading.require("takes", !step.takes.empty());
  heading.require("forward", !step.forward.empty());
  if (!step.gives.empty()) heading.require_among("gives", {step.gives}, keys_of(catalogue.layouts), "layout");
  for (const std::string& layout : step.takes) {
    check_texts(heading, step, catalogue.layouts.at(layout),
                catalogue.layouts.at(step.gives.empty() ? layout : step.gives));
  }
}

void check_plan(const Heading& heading, const Plan& plan, const Catalogue& catalogue, const Names& kinds) {
  heading.require("level", plan.level != 0);
  heading.require("inputs", !plan.inputs.empty());
  heading.require("steps", !plan.slots.empty());
  heading.require_among("inputs", heading.set("inputs"), keys_of(catalogue.layouts), "layout");
  for (const Slot& slot : plan.slots) heading.require_among("steps", slot.kinds, kinds, "kind");
}

}  // namespace

void check_catalogue(const Heading& root, const Catalogue& catalogue) {
  for (const char* key : {"layouts", "sizes", "operators", "plans"})
    root.require(key, !root.names(key).empty());
  for (const auto& [name, layout] : catalogue.layouts) check_layout(root / "layouts" / name, layout);
  Names kinds;
  Names traits;
  for (const Operator& step : catalogue.operators) {
    kinds.insert(step.kind);
    traits.insert(step.leaves.begin(), step.leaves.end());
  }
  for (const std::string& kind : root.names("kinds")) check_rules(root / "kinds" / kind, catalogue, traits);
  auto step = catalogue.operators.begin();
  for (const std::string& name : root.names("operators")) {
    const Heading heading = root / "operators" / name;
    heading.require("kind", !step->kind.empty());
    check_rules(heading, catalogue, traits);
    check_operator(heading, *step++, catalogue);
  }
  auto plan = catalogue.plans.begin();
  for (const std::string& name : root.names("plans"))
    check_plan(root / "plans" / name, *plan++, catalogue, kinds);
  for (const auto& [name, size] : catalogue.sizes) check_size(root / "sizes" / name, size, catalogue);
}

}  // namespace stitch::synth
