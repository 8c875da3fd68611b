#pragma once

#include <optional>

#include "model/decoder.h"
#include "model/layers/attention.h"
#include "tasks/sequence.h"

namespace stitch {

/// Runs of tokens, laid end to end.
struct Packing {
  Tokens tokens;
  std::vector<int64_t> positions;
  std::vector<int64_t> counts;

  void append(std::span<const int64_t> run, int64_t first_position);
};

/// Is told that the gradient of a layer is complete, from the last layer to the first.
using LayerListener = std::function<void(int64_t layer)>;

/// One packed pass through the model, and back: either of prompts without their last tokens, or of replies
/// that see such a pass's keys and values. Replies add to the gradient of those, so a prompt goes through
/// each layer once in each direction, however many passes its replies take.
class Pass {
 public:
  /// The backward pass finds the activations of `kept_layers` layers, and computes the others again.
  /// Without a number, there is no backward pass.
  Pass(const Network& network, const Packing& packing, std::optional<int64_t> kept_layers);

  void run_as_prompts();
  /// Returns the last hidden states, normed. `counts` has the tokens here that follow each of the prompts,
  /// which may be null.
  at::Tensor run_as_replies(Pass* prompts, std::vector<int64_t> counts);

  /// Of prompts, `gradient` is undefined, and all their replies must have gone back before. Returns its
  /// tokens times the layers that it computed again.
  int64_t backward(const at::Tensor& gradient, const LayerListener& done = {});

 private:
  struct Record {
    Activations activations;  ///< Only its input and `gated_low`, if it is to be computed again.
    Heads heads;
    at::Tensor logs;
    Heads shared_gradients;  ///< Of prompts' keys and values, in float32.
  };

  at::Tensor run();
  at::Tensor attend(int64_t layer, const at::Tensor& projected);
  void attend_backward(int64_t layer, const at::Tensor& projected, const Attended& attended,
                       const at::Tensor& gradient, const at::Tensor& result);
  Heads with_prompt_keys(int64_t layer) const;
  void keep(int64_t layer, Activations activations);
  void recompute(int64_t layer);

  const Network& network_;
  std::vector<int64_t> counts_;
  at::Tensor tokens_;
  Rotation rotation_;
  PackedAttention own_attention_;
  std::optional<int64_t> kept_layers_;
  bool is_prompts_ = false;
  Pass* prompts_ = nullptr;
  std::optional<PackedAttention> prompt_attention_;
  std::vector<Record> records_;
  at::Tensor last_hidden_;
};

}  // namespace stitch
