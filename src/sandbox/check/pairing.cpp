#include "sandbox/check/pairing.h"

#include <algorithm>
#include <climits>
#include <functional>
#include <optional>

#include "common/text.h"
#include "sandbox/check/arrangements.h"

namespace stitch {
namespace {

constexpr size_t kMaxWeights = 4096;  // Pairing takes time by the square.
constexpr size_t kMaxNames = 4;
constexpr size_t kMaxNameBytes = 200;

/// How well two weights fit; 0 for not at all.
using Fit = std::function<int(const Weight& theirs, const Weight& ours)>;

std::vector<std::string> words_of(std::string name) {
  static const std::map<std::string, std::string> kSynonyms{
      {"w", "weight"}, {"gamma", "weight"}, {"b", "bias"}, {"beta", "bias"}, {"variance", "var"}};
  std::ranges::replace(name, '.', '_');
  std::vector<std::string> words = split(name, '_');
  std::erase(words, "");
  for (std::string& word : words) {
    if (kSynonyms.contains(word)) word = kSynonyms.at(word);
  }
  return words;
}

/// 2 for the same word, and 1 for one like "n2" for "norm2".
int likeness(const std::string& a, const std::string& b) {
  if (a == b) return 2;
  const auto number = [](const std::string& word) {
    return word.substr(word.find_last_not_of("0123456789") + 1);
  };
  return static_cast<int>(number(a) == number(b) && (a.front() == b.front() || !number(a).empty()));
}

int like_names(const Weight& theirs, const Weight& ours) {
  int best = 0;
  for (const std::string& name : ours.names) {
    const std::vector<std::string> words = words_of(name);
    int score = 0;
    for (const std::string& wanted : words_of(theirs.layout.name)) {
      int closest = 0;
      for (const std::string& word : words) closest = std::max(closest, likeness(wanted, word));
      score += closest;
    }
    best = std::max(best, score);
  }
  return best;
}

int same_name(const Weight& theirs, const Weight& ours) {
  return static_cast<int>(std::ranges::count(ours.names, theirs.layout.name));
}

/// A redrawn constant got its values by its place, which says nothing of its meaning.
int same_values(const Weight& theirs, const Weight& ours) {
  return static_cast<int>(!ours.redrawn && theirs.digest == ours.digest);
}

/// Applies the fits in turn, each to the best of the remaining pairs first, and to equal ones in order.
Pairing pair_by(std::vector<Fit> fits, const std::vector<Arrangement>& arrangements,
                const std::vector<Weight>& reference, const std::vector<Weight>& candidate) {
  std::vector<const Arrangement*> partners(reference.size());
  std::vector<bool> taken(candidate.size());
  const auto is_free = [&](const Arrangement& one) {
    return !taken[one.target] &&
           std::ranges::none_of(one.sources, [&](size_t i) { return partners[i] != nullptr; });
  };
  fits.emplace_back([](const Weight&, const Weight&) { return 1; });
  for (const Fit& fit : fits) {
    std::vector<std::tuple<int, size_t, size_t, const Arrangement*>> options;
    for (const Arrangement& one : arrangements) {
      if (!is_free(one)) continue;
      int score = INT_MAX;
      for (const size_t i : one.sources) score = std::min(score, fit(reference[i], candidate[one.target]));
      if (score > 0) options.emplace_back(-score, one.sources.front(), one.target, &one);
    }
    std::ranges::sort(options);
    for (const auto& [score, first, target, one] : options) {
      if (!is_free(*one)) continue;
      for (const size_t i : one->sources) partners[i] = one;
      taken[target] = true;
    }
  }
  Pairing pairing;
  for (size_t i = 0; i < reference.size(); ++i) {
    const Arrangement* one = partners[i];
    if (one == nullptr) pairing.unpaired.push_back(reference[i].layout);
    if (one == nullptr || one->sources.front() != i) continue;
    const Weight& ours = candidate[one->target];
    pairing.pairs.push_back({{"sources", one->sources},
                             {"dim", one->dim},
                             {"transposed", one->transposed},
                             {"index", ours.index},
                             {"name", ours.layout.name}});
    pairing.changes_anything |= one->transposed || reference[i].digest != ours.digest;
  }
  // A constant of the candidate's own, such as a bias of zeros for a layer that has none, must stay.
  for (size_t j = 0; j < candidate.size(); ++j) pairing.changes_anything |= !taken[j] && candidate[j].redrawn;
  return pairing;
}

}  // namespace

void from_json(const Json& json, Weight& weight) {
  weight = {json.get<Layout>(), json.at("names"),    json.at("index"),
            json.at("redrawn"), json.at("in_layer"), json.at("digest")};
  weight.names.resize(std::min(weight.names.size(), kMaxNames));
  for (std::string& name : weight.names) name.resize(std::min(name.size(), kMaxNameBytes));
}

std::vector<Pairing> pairings_of(const std::vector<Weight>& reference, const std::vector<Weight>& candidate) {
  std::vector<Pairing> pairings;
  if (candidate.size() > kMaxWeights) return pairings;
  for (const bool transposing : {false, true}) {
    const std::vector<Arrangement> arrangements = arrangements_of(reference, candidate, transposing);
    for (const std::vector<Fit>& fits :
         std::vector<std::vector<Fit>>{{same_name, like_names}, {same_name, same_values}, {}}) {
      Pairing pairing = pair_by(fits, arrangements, reference, candidate);
      const bool loses_some = transposing && pairing.unpaired.size() > pairings.front().unpaired.size();
      if (!loses_some && std::ranges::count(pairings, pairing.pairs, &Pairing::pairs) == 0)
        pairings.push_back(std::move(pairing));
    }
  }
  return pairings;
}

}  // namespace stitch
