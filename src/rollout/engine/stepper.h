#pragma once

#include "model/layers/logits.h"
#include "model/layers/paged_attention.h"
#include "rollout/engine/cuda_graphs.h"
#include "rollout/engine/kv_cache.h"

namespace stitch {

/// What one step gave one row.
struct Drawn {
  int64_t token = 0;
  float logprob = 0;
  bool forced = false;
  std::vector<int16_t> routes;
};

/// Takes a burst's decode steps. The host sends what all of them need, and waits once, for all their tokens.
class Stepper {
 public:
  Stepper(const Network& network, DrawSettings settings, int64_t most_rows, int64_t pages, int64_t states);

  /// Each reply's next tokens. It assumes that none ends, leaves its draft or runs out of its thinking budget
  /// on the way. `meanwhile` is called once the device has all its work.
  std::vector<std::vector<Drawn>> run(const Burst& burst, std::span<const ReplyWriter> writers,
                                      const std::function<void()>& meanwhile);

 private:
  /// The rows of a step's inputs.
  enum Input { kPosition, kLength, kSlot, kForced, kUniform, kInputs };

  /// A reply's last token, or one of its draft.
  struct Row {
    size_t reply = 0;  ///< Among the burst's.
    const ReplyWriter* writer = nullptr;
    const PagedReply* own = nullptr;
    int64_t shared_tokens = 0;
    int64_t ahead = 0;  ///< Of the reply's end.
    int64_t token = 0;
  };

  static std::vector<Row> rows_of(const Burst& burst, std::span<const ReplyWriter> writers);
  at::Tensor inputs_for(int64_t steps, std::span<const Row> rows) const;
  void step(int64_t rows) const;

  const Network& network_;
  DrawSettings settings_;
  int64_t most_rows_;
  KvCache cache_;
  PagedAttention attention_;
  at::Tensor inputs_;   ///< Int32 words, a column for each row.
  at::Tensor outputs_;  ///< The tokens, which the next step reads, and their log-probabilities.
  at::Tensor states_;   ///< Each row's recurrent state.
  at::Tensor routes_;   ///< Those of the last step, in a mixture of experts.
  bool uses_graphs_;
  CudaGraphs graphs_;
};

}  // namespace stitch
