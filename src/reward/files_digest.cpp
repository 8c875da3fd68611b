#include "reward/files_digest.h"

#include "common/hash.h"
#include "reward/rubric.h"
#include "reward/user_terms.h"

namespace stitch {

std::string files_digest(const RewardOptions& reward) {
  std::string all;
  for (const auto& [name, weight, gate, text] : load_rubric(reward.rubric, reward.dimensions))
    all += digest({name, dump(weight), dump(gate), text});
  for (const std::string& term : reward.terms) all += digest({read_file(term_file(term))});
  return digest({all});
}

std::string short_files_digest(const RewardOptions& reward) { return files_digest(reward).substr(0, 8); }

}  // namespace stitch
