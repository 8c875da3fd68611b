#pragma once

#include "rollout/engine/reply_writer.h"
#include "rollout/engine/suffix_index.h"

namespace stitch {

/// What a step may verify, and what that costs.
struct DraftBudget {
  int64_t most_tokens = 0;  ///< For one reply.
  int64_t most_rows = 0;    ///< Of a step: one for each reply, and one for each drafted token.
  double fixed_rows = 0;  ///< A step takes as long as its rows and so many more, since it reads the weights.
};

/// Proposes how replies go on, from their prompt, earlier programs, and what their group has written so far.
/// It learns how often each kind of guess is right from every token, drafted or not, and drafts only what
/// should pay. Nothing here depends on time.
class Drafter {
 public:
  /// `earlier` has a text for each writer, or none at all. A group reads that of its first.
  Drafter(std::span<const ReplyWriter> writers, std::span<const Tokens> earlier, DraftBudget budget);

  /// A draft for each of the running replies, or none at all if plain steps have lately been about as good.
  std::vector<Tokens> propose(std::span<const size_t> replies);
  /// Takes in what the groups of these running replies have written. It is the costly part, and can run
  /// beside the device.
  void learn(std::span<const size_t> replies);

 private:
  struct Group {
    size_t first = 0;
    size_t end = 0;
    std::optional<SuffixIndex> index;  ///< While it has running replies.
  };
  struct Reply {
    size_t group = 0;
    size_t learnt = 0;  ///< Tokens.
  };
  struct Rate {
    double hits = 0;  ///< As a share, which favours the latest.
    int64_t tries = 0;
  };

  /// The reply's tokens from `first` on, after as many of those before them as the index looks at.
  Tokens tail_of(size_t reply, size_t first) const;
  void open(Group& group) const;

  std::span<const ReplyWriter> writers_;
  std::span<const Tokens> earlier_;
  DraftBudget budget_;
  std::vector<Group> groups_;
  std::vector<Reply> replies_;
  std::array<Rate, SuffixIndex::kKinds> rates_;
  double recent_gain_ = 1;  ///< Of the latest proposals, over plain steps.
};

}  // namespace stitch
