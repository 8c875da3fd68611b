#pragma once

// Attention by cuDNN, a run at a time. On Hopper it is about 1.6 times as fast as flash attention, but each
// call costs the host some 0.3 ms, and each new power of two of the lengths a second of compiling.

#include "model/layers/attention.h"

namespace stitch {

bool cudnn_pays(const at::Tensor& queries, const Runs& runs);

Attended cudnn_attention(const Heads& heads, const Runs& runs);
Heads cudnn_attention_backward(const Heads& heads, const Runs& runs, const Attended& whole,
                               const at::Tensor& gradient);

}  // namespace stitch
