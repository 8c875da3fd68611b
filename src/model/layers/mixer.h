#pragma once

#include <functional>
#include <optional>

#include "model/layers/attention.h"
#include "model/layers/delta_rule.h"

namespace stitch {

class PagedAttention;

/// What tokens leave in one layer for those that follow: keys and values, or recurrent states. A mixer's
/// cache, and the gradient of either, have this form too.
using Memory = std::vector<at::Tensor>;

/// Runs of tokens that lie end to end, and what all layers' mixers need to know of them.
struct PackedRuns {
  PackedRuns(const Architecture& architecture, const std::vector<int64_t>& counts, Rotation rotation);
  /// The runs continue earlier ones of these lengths. `following` has the tokens here that follow each.
  void follow(const std::vector<int64_t>& earlier, std::vector<int64_t> following);

  std::vector<int64_t> counts;
  Rotation rotation;
  PackedAttention own_attention;
  std::optional<PackedAttention> earlier_attention;

  /// These are there only in a model with recurrent layers.
  std::optional<ChunkedDeltaRule> delta_rule;
  /// As our kernels take them.
  at::Tensor token_runs;
  at::Tensor bounds;
  at::Tensor chunk_bounds;
  at::Tensor first_chunks;
  at::Tensor earlier_runs;  ///< The one that each run continues.
  /// Where each run has its tail, the convolution's earlier inputs, in front of it: the places of each
  /// token, of the tails, and of the next tails.
  at::Tensor token_places;
  at::Tensor tail_places;
  at::Tensor next_tail_places;
};

struct Mixed {
  at::Tensor output;  ///< [tokens, channels]
  Memory memory;
  /// From the gradients of these, either of which may be absent, writes that of `projected` into `result`
  /// and returns that of the earlier memory.
  std::function<Memory(const at::Tensor& of_output, const Memory& of_memory, const at::Tensor& result)>
      backward;
};

/// Places in a layer's cache.
struct CachePlaces {
  at::Tensor slots;   ///< Int32, for each token's keys and values.
  at::Tensor states;  ///< Int64, for each run's state.
};

/// One new token for each row.
struct DecodeStep {
  Rotation rotation;
  CachePlaces places;
  at::Tensor lengths;  ///< As `attention` takes them.
  const PagedAttention& attention;
};

/// What lets a layer's tokens see earlier ones. It lies between two projections.
class Mixer {
 public:
  virtual ~Mixer() = default;

  /// `earlier` is empty unless the runs follow others. `runs` must outlive the backward pass.
  virtual Mixed operator()(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier,
                           bool needs_output) const = 0;
  virtual void store(const Memory& memory, const Memory& cache, const CachePlaces& places) const = 0;
  /// Returns the output, and updates the cache. It must not wait for the device.
  virtual at::Tensor step(const at::Tensor& projected, const DecodeStep& step, const Memory& cache) const = 0;
};

}  // namespace stitch
