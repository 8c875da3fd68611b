#include "rollout/replay.h"

#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

namespace stitch {

std::optional<c10::Stream> capture_stream(c10::Device device) {
  if (!device.is_cuda()) return std::nullopt;
  return c10::cuda::getStreamFromPool(/*isHighPriority=*/false, device.index()).unwrap();
}

std::function<void()> replayable(const std::function<void()>& step, std::optional<c10::Stream> stream) {
  if (!stream) return step;
  c10::cuda::device_synchronize();
  const c10::cuda::CUDAStreamGuard guard(*stream);
  step();  // Libraries set themselves up on a first call, which a capture does not allow.
  c10::cuda::device_synchronize();
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  // For this thread only: NCCL's watchdog goes on querying its events meanwhile.
  graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
  step();
  graph->capture_end();
  return [graph] { graph->replay(); };
}

}  // namespace stitch
