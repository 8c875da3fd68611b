#pragma once

#include <span>

#include "model/layers/attention_plan.h"
#include "rollout/engine/reply_writer.h"

namespace stitch {

/// The cache's first page belongs to no reply. It takes what need not be kept.
constexpr int kScratchSlot = 0;

/// So does the first recurrent state. The second stays as it is before any token.
constexpr int64_t kScratchState = 0;
constexpr int64_t kEmptyState = 1;

int slot_of(const PageList& list, int64_t token);

/// Tokens from a prompt's start on, whose keys and values are to be computed and stored.
struct Fill {
  Tokens tokens;
  std::vector<int> slots;
  int64_t state = kScratchState;    ///< Takes the recurrent state after the last of them.
  std::span<const int16_t> routes;  ///< As a Packing takes them, until the reply grows.
};

/// A reply's recurrent state begins as a copy of its prompt's.
struct StateCopy {
  int64_t from = 0;
  int64_t to = 0;
};

/// Some decode steps of one batch, which the device takes without the host.
struct Burst {
  int64_t steps = 0;  ///< 0 when all replies have ended.
  std::vector<Fill> fills;
  std::vector<StateCopy> copies;  ///< After the fills.
  std::vector<PagedGroup> groups;
  std::vector<size_t> replies;  ///< Those in the groups.
  std::vector<int64_t> states;  ///< Of each of those.
  std::vector<Tokens> drafts;   ///< For each of those, or none at all.

  /// Makes it one step that also verifies these drafts, for whose tokens it must have pages.
  void verify(std::vector<Tokens> proposed, std::span<const ReplyWriter> writers);
};

/// Decides which replies are written next, and gives them pages and recurrent states.
/// A prompt's last token counts among each reply's own, since its first step reads it.
/// Earlier replies come first: a later one joins when there is room, and gives up its pages when an earlier
/// one needs them. It is then computed again from its tokens.
class Scheduler {
 public:
  /// `has_states` says that the model has recurrent layers.
  Scheduler(std::span<const ReplyWriter> writers, int64_t max_batch, int64_t most_pages,
            bool has_states = false);

  /// The recurrent states that so many replies at once need, where there are so many prompts.
  static int64_t states_for(int64_t rows, int64_t prompts) {
    return kEmptyState + 1 + rows + std::min(rows, prompts);
  }

  /// Of the cache: no more than is needed, and never too few for one whole reply.
  int64_t pages() const { return pages_; }
  int64_t states() const { return states_; }
  Burst next(int64_t most_steps);
  /// The reply's last steps do not count. Later ones overwrite their keys and values, but a recurrent state
  /// cannot be taken back, and is computed again.
  void take_back(size_t reply);

 private:
  struct Stored : PageList {
    int64_t state = kEmptyState;
  };
  struct Reply {
    size_t group = 0;
    Stored own;
  };

  std::vector<size_t> choose(int64_t steps) const;
  void free_all_but(const std::vector<size_t>& chosen);
  void release(Stored& stored);
  void grow(Stored& stored, int64_t tokens);
  Fill fill_for(size_t reply, bool with_prompt, bool with_own) const;
  void admit(size_t reply, int64_t steps, Burst& burst);

  std::span<const ReplyWriter> writers_;
  int64_t max_batch_;
  int64_t pages_ = 0;
  std::vector<Reply> replies_;
  std::vector<Stored> prompts_;  ///< By group; without tokens while it is not stored.
  std::vector<int> free_;
  int64_t states_ = 0;
  std::vector<int64_t> free_states_;
};

}  // namespace stitch
