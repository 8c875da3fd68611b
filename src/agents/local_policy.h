#pragma once

#include "agents/roles.h"

namespace stitch {

/// A reply to be written. Its draws follow from run.seed, the task and `number`.
struct Order {
  const Prompt* prompt = nullptr;
  int64_t number = 0;
};
/// Gets an order's index as soon as its reply has ended; the reply is absent if the prompt is too long.
using TakeReply = std::function<void(size_t, const std::optional<Completion>&)>;

/// How to run the policy of model.path, which only the trainer can do.
struct LocalPolicy {
  std::function<WriteProgram(const Config&, const SandboxInfo&)> load_coder;
  std::function<void(const Config&, const SandboxInfo&, const std::vector<Order>&, const TakeReply&)>
      write_all;
};

}  // namespace stitch
