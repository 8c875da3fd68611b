#pragma once

#include "stand_in/after_aten.h"

inline namespace stand_in {
namespace at::detail {

// The real ones return a TensorBase, which has fewer methods.
inline Tensor empty_cuda(IntArrayRef shape, const TensorOptions& options) {
  return empty(shape, options.device().is_cuda() ? options : options.device(kCUDA));
}
#ifdef STITCH_WITH_OPTIONAL
inline Tensor empty_cuda(IntArrayRef shape, ScalarType type, std::optional<Device> device,
                         std::optional<MemoryFormat> format) {
  return empty(shape, TensorOptions().dtype(type).device(device.value_or(Device(kCUDA))),
               format.value_or(MemoryFormat::Contiguous));
}
#endif

}  // namespace at::detail
}  // namespace stand_in
