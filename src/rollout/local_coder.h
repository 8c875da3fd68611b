#pragma once

#include <memory>

#include "agents/local_policy.h"
#include "agents/roles.h"

namespace stitch {

/// The policy of model.path as the loop's Coder. Prompts that wait at the same time are decoded together.
WriteProgram load_local_coder(const Config& config, const SandboxInfo& sandbox);

/// Loads the policy of model.path, and has it write them all.
void write_locally(const Config& config, const SandboxInfo& sandbox, const std::vector<Order>& orders,
                   const TakeReply& take);

}  // namespace stitch
