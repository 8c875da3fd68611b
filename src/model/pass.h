#pragma once

#include <optional>

#include "model/packing.h"

namespace stitch {

/// Is told that the gradient of a layer is complete, from the last layer to the first.
using LayerListener = std::function<void(int64_t layer)>;

/// One packed pass through the model, and back: either of prompts without their last tokens, or of replies
/// that continue from such a pass's memory. Replies add to the gradient of that, so a prompt goes through
/// each layer once in each direction, however many passes its replies take.
class Pass {
 public:
  /// The backward pass finds the activations of `kept_layers` layers, and computes the others again.
  /// Without a number, there is no backward pass.
  Pass(const Network& network, const Packing& packing, std::optional<int64_t> kept_layers);
  Pass(const Pass&) = delete;

  void run_as_prompts();
  /// Returns the last hidden states, normed. `counts` has the tokens here that follow each of the prompts,
  /// which may be null.
  at::Tensor run_as_replies(Pass* prompts, std::vector<int64_t> counts);

  /// Of prompts, `gradient` is undefined, and all their replies must have gone back before. Returns its
  /// tokens times the layers that it computed again.
  int64_t backward(const at::Tensor& gradient, const LayerListener& done = {});

 private:
  struct Record {
    Activations
        activations;   ///< Only its input and the feed-forward part's note, if it is to be computed again.
    Memory memory;     ///< Of prompts.
    Memory of_memory;  ///< Its gradient, in float32.
  };

  at::Tensor run();
  Mixed mix(int64_t layer, const Mixer& mixer, const at::Tensor& projected) const;
  void keep(int64_t layer, Activations activations);
  void recompute(int64_t layer);

  const Network& network_;
  at::Tensor tokens_;
  at::Tensor routes_;
  PackedRuns runs_;
  std::optional<int64_t> kept_layers_;
  bool is_prompts_ = false;
  Pass* prompts_ = nullptr;
  std::vector<Record> records_;
  at::Tensor last_hidden_;
};

}  // namespace stitch
