#pragma once

#include "evaluation/audit.h"

namespace stitch::synth {

/// The record of an output folder: what its tasks are composed from, then what each audit found, in order.
class Journal {
 public:
  struct Entry {
    Finding finding;
    std::string digest;  ///< Of the task's source.
  };

  /// Holds the folder against other jobs. Throws UserError if it was begun with another `recipe`, whose keys
  /// are what the user would have to change.
  Journal(const fs::path& folder, const Json& recipe);

  /// From earlier runs.
  const std::vector<Entry>& earlier() const { return earlier_; }
  void add(const Entry& entry);
  const fs::path& path() const { return path_; }

 private:
  void read(const Json& recipe);

  Fd lock_;
  fs::path path_;
  std::vector<Entry> earlier_;
};

}  // namespace stitch::synth
