#include "tasks/synthesis/chain.h"

#include <algorithm>

#include "common/text.h"

namespace stitch::synth {
namespace {

constexpr int kTriesPerSlot = 12;
constexpr size_t kLongestTitle = 120;

template <typename Value>
const Value& pick(const std::vector<Value>& values, Random& random) {
  return values[random.below(values.size())];
}

bool overlap(const Names& some, const Names& others) {
  return std::ranges::any_of(some, [&](const std::string& name) { return others.contains(name); });
}

/// Grows a chain, and knows its latest tensor.
class Composer {
 public:
  Composer(const Catalogue& catalogue, const SizeClass& size, Random random)
      : catalogue_(catalogue), size_(size), random_(random) {}

  std::optional<Chain> follow(const Plan& plan) {
    layout_ = pick(plan.inputs, random_);
    const Layout& layout = catalogue_.layouts.at(layout_);
    for (const std::string& dimension : layout.dimensions) {
      shape_.push_back(pick(size_.inputs.at(layout_).at(dimension), random_));
    }
    if (!fits(shape_)) return std::nullopt;
    const std::optional<std::string> draw = layout.scope(shape_).fill(layout.draw);
    if (!draw) return std::nullopt;
    chain_ = {.draw = *draw, .shape = shape_};
    for (const Slot& slot : plan.slots) {
      if (slot.optional && random_.below(2) == 0) continue;
      if (!fill(slot) && !slot.optional) return std::nullopt;
    }
    return chain_.steps.empty() ? std::nullopt : std::optional(chain_);
  }

 private:
  bool fill(const Slot& slot) {
    std::vector<const Operator*> candidates;
    std::vector<double> weights;
    for (const Operator& step : catalogue_.operators) {
      if (!slot.kinds.contains(step.kind) || !step.takes.contains(layout_) ||
          overlap(step.not_after, traits_))
        continue;
      candidates.push_back(&step);
      weights.push_back(step.weight);
    }
    for (int tries = 0; !candidates.empty() && tries < kTriesPerSlot; ++tries) {
      if (append(*candidates[pick_weighted(weights, random_)])) return true;
    }
    return false;
  }

  /// Changes nothing unless the operator fits with the choices that are drawn for it.
  bool append(const Operator& next) {
    std::optional<Scope> scope = choose(next);
    if (!scope) return false;
    const std::string layout = next.gives.empty() ? layout_ : next.gives;
    const std::vector<int64_t> shape = result_shape(next, *scope, catalogue_.layouts.at(layout));
    if (!fits(shape)) return false;
    scope->numbers["M"] = catalogue_.layouts.at(layout).scope(shape).numbers.at("N");
    for (const std::string& need : next.needs) {
      if (scope->evaluate(need).value_or(0) == 0) return false;
    }
    const std::optional<int64_t> work = scope->evaluate(next.work);
    const std::optional<int64_t> scratch = scope->evaluate(next.scratch);
    if (!work || work_ + *work > size_.most_work || !scratch || *scratch > size_.most_elements) return false;
    std::optional<Step> step = write(next, *scope);
    if (!step || clashes(*step)) return false;

    step->shape = shape;
    chain_.steps.push_back(std::move(*step));
    layout_ = layout;
    shape_ = shape;
    work_ += *work;
    std::erase_if(traits_, [&](const std::string& trait) { return !next.keeps.contains(trait); });
    traits_.insert(next.leaves.begin(), next.leaves.end());
    return true;
  }

  std::optional<Scope> choose(const Operator& next) {
    const Scope before = catalogue_.layouts.at(layout_).scope(shape_);
    Scope scope = before;
    for (const auto& [name, choices] : next.numbers) {
      const std::optional<int64_t> number = before.evaluate(pick(choices, random_));
      if (!number) return std::nullopt;
      scope.numbers[name] = *number;
    }
    for (const auto& [name, choices] : next.words) scope.words[name] = pick(choices, random_);
    scope.words["name"] = before.fill(next.name).value_or("");
    return scope;
  }

  /// A dimension that has no value comes out as 0.
  static std::vector<int64_t> result_shape(const Operator& next, const Scope& scope, const Layout& layout) {
    std::vector<int64_t> shape;
    for (const std::string& dimension : layout.dimensions) {
      if (next.shape.contains(dimension)) {
        shape.push_back(scope.evaluate(next.shape.at(dimension)).value_or(0));
      } else if (is_position(dimension) && next.shape.contains("S")) {
        Scope each = scope;
        each.numbers["S"] = scope.numbers.at(dimension);
        shape.push_back(each.evaluate(next.shape.at("S")).value_or(0));
      } else {
        shape.push_back(scope.numbers.at(dimension));
      }
    }
    return shape;
  }

  static std::optional<Step> write(const Operator& next, const Scope& scope) {
    bool complete = true;
    const auto fill = [&](const std::string& text) {
      const std::optional<std::string> filled = scope.fill(text);
      complete = complete && filled.has_value();
      return filled.value_or("");
    };
    Step step{scope.words.at("name"), fill(next.says), fill(next.defines), fill(next.init),
              fill(next.forward)};
    for (const auto& [name, draw] : next.inputs) step.inputs[name] = fill(draw);
    return complete ? std::optional(std::move(step)) : std::nullopt;
  }

  bool fits(const std::vector<int64_t>& shape) const {
    int64_t elements = 1;
    for (const int64_t length : shape) {
      if (length < 1 || length > size_.most_elements / elements) return false;
      elements *= length;
    }
    return elements >= size_.least_elements;
  }

  /// Attributes are named after their operator, and inputs are arguments of one function.
  bool clashes(const Step& step) const {
    return std::ranges::any_of(chain_.steps, [&](const Step& earlier) {
      return earlier.name == step.name || std::ranges::any_of(step.inputs, [&](const auto& input) {
               return earlier.inputs.contains(input.first);
             });
    });
  }

  const Catalogue& catalogue_;
  const SizeClass& size_;
  Random random_;
  Chain chain_;
  std::string layout_;
  std::vector<int64_t> shape_;
  Names traits_;
  int64_t work_ = 0;
};

}  // namespace

Names Chain::structure() const {
  Names names;
  for (const Step& step : steps) names.insert(step.name);
  return names;
}

std::string Chain::title() const {
  std::vector<std::string> names;
  names.reserve(steps.size());
  for (const Step& step : steps) names.push_back(step.name);
  return join(names, "_").substr(0, kLongestTitle);
}

size_t pick_weighted(const std::vector<double>& weights, Random& random) {
  double rest = random.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  size_t index = 0;
  while (index + 1 < weights.size() && rest >= weights[index]) rest -= weights[index++];
  return index;
}

std::optional<Chain> compose(const Catalogue& catalogue, const SizeClass& size, int level, Random random) {
  std::vector<const Plan*> plans;
  std::vector<double> weights;
  for (const Plan& plan : catalogue.plans) {
    if (plan.level != level) continue;
    plans.push_back(&plan);
    weights.push_back(plan.weight);
  }
  if (plans.empty()) return std::nullopt;
  const Plan& plan = *plans[pick_weighted(weights, random)];
  return Composer(catalogue, size, random).follow(plan);
}

}  // namespace stitch::synth
