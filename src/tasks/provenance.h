#pragma once

#include <map>

#include "tasks/dataset.h"

namespace stitch {

/// What weights were trained on. It is saved beside them, and passes to all that is trained from them.
class Provenance {
 public:
  Provenance() = default;
  /// Of the weights in these folders. One that Stitch did not write, or a hub's name, adds nothing.
  explicit Provenance(const std::vector<fs::path>& folders);

  void add(const Task& task);
  /// From the result of json().
  void add(const Json& stored);
  Json json() const;

  /// Removes the held-out prompts whose tasks were trained on, or are copies of such, and returns them.
  std::vector<Prompt> remove_seen(std::vector<Prompt>& prompts, const Dataset& dataset) const;

  std::string base;  ///< The weights_stamp of an adapter's base model; empty if it is unknown.

 private:
  struct Seen {
    Task task;  ///< Without its source.
    std::string model;
  };
  std::map<std::string, Seen> seen_;  ///< By the digest of their code.
};

}  // namespace stitch
