#include "rollout/engine/cuda_graphs.h"

#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

namespace stitch {

c10::Stream capture_stream(c10::Device device) {
  if (!device.is_cuda()) return c10::Stream(c10::Stream::DEFAULT, device);
  return c10::cuda::getStreamFromPool(/*isHighPriority=*/false, device.index()).unwrap();
}

void CudaGraphs::run(int64_t size, const std::function<void()>& work) {
  const auto [entry, is_new] = graphs_.try_emplace(size);
  if (is_new) return work();
  auto& graph = entry->second;
  if (!graph) {
    graph = std::make_shared<at::cuda::CUDAGraph>();
    c10::cuda::CUDACachingAllocator::emptyCache();  // A graph's memory cannot come from cached blocks.
    // For this thread only: NCCL's watchdog goes on querying its events meanwhile.
    graph->capture_begin(first_ ? first_->pool() : at::cuda::MempoolId_t{0, 0},
                         cudaStreamCaptureModeThreadLocal);
    try {
      work();
    } catch (...) {
      graph->capture_end();
      throw;
    }
    graph->capture_end();
    if (!first_) first_ = graph;
  }
  graph->replay();
}

}  // namespace stitch
