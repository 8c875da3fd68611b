#include "config/resume_rules.h"

#include <algorithm>
#include <array>

#include "common/error.h"

namespace stitch {
namespace {

bool may_change(const Key& key, const Config& config) {
  if (key.is(kFreeOnResume) || (config.run.accept_changes && key.is(kAcceptable))) return true;
  // These have no effect there.
  return config.sandbox.profile == Profile::kernelbench &&
         (key.name == "sandbox.precision" || key.name == "sandbox.baseline");
}

}  // namespace

void require_same_run(const Config& stored, const Config& config) {
  std::vector<std::string> changes;
  bool acceptable = true;
  for (size_t i = 0; i < stored.section.keys().size(); ++i) {
    const Key& before = stored.section.keys()[i];
    const Key& now = config.section.keys()[i];
    if (before.value == now.value || may_change(now, config)) continue;
    changes.push_back(cat(now.name, " was ", head(before.value, 200), " and is ", head(now.value, 200)));
    acceptable = acceptable && now.is(kAcceptable);
  }
  const int64_t decay_end = stored.train.decay_end();
  if (stored.train.schedule != Schedule::constant && decay_end != config.train.decay_end()) {
    changes.push_back(cat("the learning rate's schedule ended at step ", decay_end, " and ends at ",
                          config.train.decay_end(), " (train.decay_steps=", decay_end, " keeps it)"));
    acceptable = false;
  }
  if (changes.empty()) return;
  throw UserError(config.run.dir, " holds another run: ", join(changes, ", "), "; choose another run.dir",
                  acceptable ? ", or go on with run.accept_changes=true" : "");
}

}  // namespace stitch
