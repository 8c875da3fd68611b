#pragma once

#include "distributed/collective.h"
#include "model/architectures/partition.h"
#include "model/weights.h"

namespace stitch {

/// Which of a model's shards a rank holds, and the ranks that hold them all. Without those, a shard computes
/// as if the others gave zeros, which serves to time it or to count its memory.
struct ShardPlace {
  int64_t index = 0;
  int64_t count = 1;
  std::shared_ptr<Collective> peers;
};

/// A shard, and what it exchanges with the others. All of them must make the same calls in the same order.
/// On a GPU, a CUDA graph can capture the calls that take tensors.
class Shard : public Partition {
 public:
  Shard(Architecture whole, ShardPlace place)
      : Partition(std::move(whole), place.index, place.count), peers_(std::move(place.peers)) {}

  /// The sum of all shards' terms. It may overwrite this one's.
  at::Tensor sum(const at::Tensor& term) const;
  /// The same for the first columns of wider rows. It spoils the others, which saves a copy.
  at::Tensor sum_with_gaps(const at::Tensor& term) const;
  /// The whole tensor, bit for bit, from each shard's part.
  at::Tensor join(const Cut& cut, const at::Tensor& part) const;
  at::Tensor join(const std::string& name, const at::Tensor& part) const {
    return join(cut(name, part.sizes()), part);
  }
  /// Where several shards hold the same entries of a parameter, gives each the sum of their gradients.
  void sum_copies(const Cut& cut, const at::Tensor& gradient) const;

  /// Each shard's number.
  std::vector<double> gather(double value) const;
  /// Shards must cut their work alike, so they plan with the least memory that any has.
  double least(double value) const { return std::ranges::min(gather(value)); }

  /// Without what only the first shard adds to a sum.
  Weights own_terms(Weights weights) const;

  /// The whole embedding's rows, from this shard's `table`.
  at::Tensor embed(const at::Tensor& table, const at::Tensor& tokens, at::ScalarType type) const;
  /// Its backward pass, which adds to the table's float32 gradient.
  void embed_backward(const at::Tensor& of_table, const at::Tensor& tokens, const at::Tensor& of_rows) const;

 private:
  /// The tokens' rows in this shard's table, and a column that is true for those that it lacks.
  std::pair<at::Tensor, at::Tensor> own_rows(const at::Tensor& tokens) const;

  std::shared_ptr<Collective> peers_;
};

}  // namespace stitch
