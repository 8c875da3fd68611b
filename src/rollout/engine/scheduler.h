#pragma once

#include <span>

#include "model/layers/attention_plan.h"
#include "rollout/engine/reply_writer.h"

namespace stitch {

/// The cache's first page belongs to no reply. It takes what need not be kept.
constexpr int kScratchSlot = 0;

int slot_of(const PageList& list, int64_t token);

/// Tokens from a prompt's start on, whose keys and values are to be computed and stored.
struct Fill {
  Tokens tokens;
  std::vector<int> slots;
};

/// Some decode steps of one batch, which the device takes without the host.
struct Burst {
  int64_t steps = 0;  ///< 0 when all replies have ended.
  std::vector<Fill> fills;
  std::vector<PagedGroup> groups;
  std::vector<size_t> replies;  ///< Of the groups' rows.
};

/// Decides which replies are written next, and gives them pages. It knows nothing of the model.
/// A prompt's last token counts among each reply's own, since its first step reads it.
/// Earlier replies come first: a later one joins when there is room, and gives up its pages when an earlier
/// one needs them. It is then computed again from its tokens.
class Scheduler {
 public:
  Scheduler(std::span<const ReplyWriter> writers, int64_t max_batch, int64_t most_pages);

  /// Of the cache: no more than is needed, and never too few for one whole reply.
  int64_t pages() const { return pages_; }
  Burst next(int64_t most_steps);

 private:
  struct Reply {
    size_t group = 0;
    PageList own;
  };

  std::vector<size_t> choose(int64_t steps) const;
  void free_all_but(const std::vector<size_t>& chosen);
  void grow(PageList& list, int64_t tokens);
  Fill fill_for(size_t reply, bool with_prompt) const;

  std::span<const ReplyWriter> writers_;
  int64_t max_batch_;
  int64_t pages_ = 0;
  std::vector<Reply> replies_;
  std::vector<PageList> prompts_;  ///< By group; without tokens while it is not stored.
  std::vector<int> free_;
};

}  // namespace stitch
