#pragma once

#include "rollout/rank.h"
#include "trainer/optimiser.h"

namespace stitch {

/// Moves the trained weights and the optimiser's moments between the ranks and rank 0's files. Those hold
/// whole tensors, whatever the ranks and the split. Every rank must make the same calls.
class ModelState {
 public:
  enum class Parts { weights, all };

  ModelState(const Policy& policy, Optimiser& optimiser, Rank rank)
      : policy_(policy), optimiser_(optimiser), rank_(std::move(rank)) {}

  /// Of all its parts.
  double bytes() const;

  /// In rank 0's host memory; empty elsewhere.
  SavedFiles copy(Parts parts) const;
  /// Into rank 0's folder, with one tensor in memory at a time.
  void write(const fs::path& folder, Parts parts) const;
  /// Only rank 0 needs to see the checkpoint.
  void read(const fs::path& checkpoint) const;

 private:
  /// Gets the name of a file, and one parameter's tensors in it.
  using Visit = std::function<void(const std::string& file, const Tensors&)>;

  /// Only rank 0 is told of them.
  void for_each(Parts parts, const Visit& visit) const;
  Tensors as_stored(const std::string& file, const std::string& name, const at::Tensor& whole) const;

  const Policy& policy_;
  Optimiser& optimiser_;
  Rank rank_;
};

}  // namespace stitch
