#pragma once

// config: YAML layers and overrides become one typed, checked Config. Section declares its keys.

#include "config/agents_options.h"
#include "config/data_options.h"
#include "config/model_options.h"
#include "config/reward_options.h"
#include "config/sandbox_options.h"
#include "config/serve_options.h"
#include "config/training_options.h"

namespace stitch {

/// The whole configuration. Every command reads the same keys, so that one file serves them all.
struct Config {
  Section section;
  RunOptions run{section / "run"};
  ModelOptions model{section / "model"};
  DataOptions data{section / "data"};
  RolloutOptions rollout{section / "rollout"};
  RewardOptions reward{section.as(kDecidesRewards) / "reward"};
  SandboxOptions sandbox{section.as(kFreeOnResume) / "sandbox"};
  ServeOptions serve{section.as(kFreeOnResume) / "serve"};
  TrainOptions train{section / "train"};
  SftOptions sft{section / "sft"};
  CheckpointOptions checkpoint{section.as(kFreeOnResume) / "checkpoint"};
  EvalOptions eval{section.as(kFreeOnResume) / "eval"};
  WandbOptions wandb{section.as(kByNode | kFreeOnResume) / "wandb"};
  AgentsOptions agents{section.as(kFreeOnResume) / "agents"};
};

/// Throws UserError at an unknown key or a bad value.
Config resolve(Settings settings);

/// Layers the files, then the "key=value" overrides, over the defaults; later ones win.
/// Throws UserError at an unknown key or a bad value.
Config load_config(const std::vector<std::string>& files, const std::vector<std::string>& overrides);

/// A run's config.yaml.
Config load_stored_config(const fs::path& file);

/// Throws UserError at a key that another one would leave without effect. Stored runs may have such keys.
void reject_ignored_keys(const Config& config);

/// A configuration as it was loaded, with more overrides.
Config with_overrides(const Config& config, const std::vector<std::string>& overrides);

/// The same from one YAML text, such as to_yaml gives. `name` stands for it in messages.
Config parse_config(const std::string& yaml, const std::string& name);

/// Every key with its value as loaded. Changes made to the members afterwards are not seen.
std::string to_yaml(const Config& config);

/// The same with the passwords in its URLs, which is never to be printed or stored.
std::string to_private_yaml(const Config& config);

/// The reference page, in Markdown.
std::string reference_tables();

}  // namespace stitch
