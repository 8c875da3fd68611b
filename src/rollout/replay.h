#pragma once

#include <c10/core/Stream.h>

#include <functional>
#include <optional>

namespace stitch {

/// A stream that graphs can be captured on; nothing for a CPU. Each costs a cuBLAS workspace, so keep it.
std::optional<c10::Stream> capture_stream(c10::Device device);

/// `step` as a CUDA graph, or `step` itself without a stream. It must work on the same tensors every
/// time, and it is run once here, so running it twice must do no harm.
std::function<void()> replayable(const std::function<void()>& step, std::optional<c10::Stream> stream);

}  // namespace stitch
