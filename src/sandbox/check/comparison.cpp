#include "sandbox/check/comparison.h"

namespace stitch {

Comparison::Comparison(const Rules& rules, const Draw& draw, const std::vector<Layout>& layouts)
    : draw_(draw), layouts_(layouts), found_(layouts.size()) {
  for (const Layout& layout : layouts) {
    const Tolerance& tolerance = draw.tolerances.at(layout.name);
    rules_.push_back({{"name", layout.name},
                      {"rtol", tolerance.relative},
                      {"atol", tolerance.absolute},
                      {"flips", tolerance.flips},
                      {"equal_nan", rules.nans_are_equal},
                      {"relative_to_actual", rules.relative_to_actual}});
  }
}

void Comparison::add(const Json& parts) {
  for (const Json& part : parts) found_.at(part.at("tensor")).add(part);
  for (size_t i = 0; i < layouts_.size(); ++i)
    check_values(layouts_[i], found_[i], draw_.tolerances.at(layouts_[i].name), draw_.variation.description);
}

}  // namespace stitch
