#pragma once

#include <c10/core/Stream.h>

#include <functional>
#include <map>
#include <memory>

namespace at::cuda {
struct CUDAGraph;
}

namespace stitch {

/// A stream on which graphs can be captured; the default one of a CPU.
c10::Stream capture_stream(c10::Device device);

/// Work that recurs in several sizes, as CUDA graphs that share their memory.
class CudaGraphs {
 public:
  /// On the current stream, which must be a capture stream. The first call for a size does `work`, so that
  /// libraries set themselves up, and the second captures it. It must use the same tensors each time.
  void run(int64_t size, const std::function<void()>& work);

 private:
  std::map<int64_t, std::shared_ptr<at::cuda::CUDAGraph>> graphs_;
  std::shared_ptr<at::cuda::CUDAGraph> first_;
};

}  // namespace stitch
