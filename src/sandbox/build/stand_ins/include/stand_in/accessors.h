#pragma once

// Indexing a tensor's memory by sizes and strides, on the host or in a kernel.

#include "stand_in/standard.h"

inline namespace stand_in {
namespace at {

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};
#ifdef __CUDACC__
template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};
#endif

template <class T, size_t kRank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
class TensorAccessor {
 public:
  using PtrType = typename Traits<T>::PtrType;
  C10_HOST_DEVICE TensorAccessor(PtrType data, const Index* sizes, const Index* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  C10_HOST_DEVICE Index size(Index dim) const { return sizes_[dim]; }
  C10_HOST_DEVICE Index stride(Index dim) const { return strides_[dim]; }
  C10_HOST_DEVICE T* data() const { return data_; }

  using Row = TensorAccessor<T, kRank - 1, Traits, Index>;
  using Item = std::conditional_t<kRank == 1, T&, Row>;
  using ConstItem = std::conditional_t<kRank == 1, const T&, const Row>;
  C10_HOST_DEVICE Item operator[](Index i) { return item(i); }
  C10_HOST_DEVICE ConstItem operator[](Index i) const { return item(i); }

 private:
  C10_HOST_DEVICE Item item(Index i) const {
    if constexpr (kRank == 1) {
      return data_[strides_[0] * i];
    } else {
      return Row(data_ + strides_[0] * i, sizes_ + 1, strides_ + 1);
    }
  }

  PtrType data_;
  const Index* sizes_;
  const Index* strides_;
};

/// Holds its own sizes and strides, so that it can be a kernel's argument.
template <class T, size_t kRank, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
class GenericPackedTensorAccessor {
  using View = TensorAccessor<T, kRank, Traits, Index>;

 public:
  GenericPackedTensorAccessor(T* data, const int64_t* sizes, const int64_t* strides) : data_(data) {
    for (size_t dim = 0; dim < kRank; ++dim) {
      sizes_[dim] = Index(sizes[dim]);
      strides_[dim] = Index(strides[dim]);
    }
  }

  C10_HOST_DEVICE Index size(Index dim) const { return sizes_[dim]; }
  C10_HOST_DEVICE Index stride(Index dim) const { return strides_[dim]; }
  C10_HOST_DEVICE T* data() const { return data_; }
  C10_DEVICE typename View::Item operator[](Index i) { return View(data_, sizes_, strides_)[i]; }
  C10_DEVICE typename View::ConstItem operator[](Index i) const { return View(data_, sizes_, strides_)[i]; }

 private:
  typename Traits<T>::PtrType data_;
  Index sizes_[kRank];
  Index strides_[kRank];
};
template <class T, size_t kRank, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, kRank, Traits, int32_t>;
template <class T, size_t kRank, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, kRank, Traits, int64_t>;

}  // namespace at
}  // namespace stand_in
