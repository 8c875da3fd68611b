#pragma once

#include "config/section.h"

namespace stitch {

struct RunOptions {
  Section section;
  std::string dir =
      section.as(kByNode | kFreeOnResume)
          .path("dir", "runs/default", "The run folder. A run resumes from its last checkpoint.");
  int64_t seed = section.as(kShapesReplies)
                     .integer("seed", 0, at_least(0), "Seeds weights, prompts, replies and checks.");
  std::string from = section.as(kByNode).path("from", "",
                                              "A run or a checkpoint of train, whose weights, optimiser, KL "
                                              "reference and settings a new run starts with.");
  bool accept_changes = section.as(kFreeOnResume)
                            .flag("accept_changes", false,
                                  "Resume although the model, the data, the templates, the reward's files "
                                  "or the sandbox's limits have changed.");
  double timeout_s =
      section.as(kFreeOnResume)
          .number("timeout_s", 1800, above(0).up_to(1e6),
                  "How long a rank waits for others that are alive. Waits for rewards do not count.");
  double join_timeout_s =
      section.as(kFreeOnResume)
          .number("join_timeout_s", 300, above(0).up_to(1e6),
                  "How long a rank under torchrun or Slurm waits for the others to start.");
  double silence_s = section.as(kFreeOnResume)
                         .number("silence_s", 60, at_least(1).up_to(1e6),
                                 "A rank or worker that gives no sign of life for so long counts as dead.");
  double memory_gb =
      section.as(kByNode | kFreeOnResume)
          .number("memory_gb", 0, at_least(0),
                  "A run whose estimate for one rank is higher is refused. 0: the device's memory.");
};

enum class CutOffRule { no_code, mask };

struct RolloutOptions {
  Section section;
  int64_t replies =
      section.integer("replies", 8, at_least(1), "Replies to each prompt: the size of a group.");
  int64_t max_prompt_tokens = section.integer("max_prompt_tokens", 4096, at_least(1),
                                              "A longer prompt is shortened in its feedback, or skipped.");
  int64_t max_reply_tokens =
      section.as(kShapesReplies).integer("max_reply_tokens", 4096, at_least(1), "A longer reply is cut off.");
  double temperature =
      section.as(kShapesReplies).number("temperature", 0.9, above(0), "Divides the logits, in training too.");
  int64_t top_k =
      section.as(kShapesReplies).integer("top_k", 20, at_least(0), "Draw among this many tokens. 0: all.");
  double top_p = section.as(kShapesReplies)
                     .number("top_p", 0.95, above(0).up_to(1),
                             "Of those, draw among the likeliest that hold this much probability.");
  int64_t thinking_budget = section.as(kShapesReplies)
                                .integer("thinking_budget", 0, at_least(0),
                                         "Close the reasoning after this many tokens. 0: never.");
  CutOffRule cut_off =
      section.as(kDecidesRewards)
          .choice<CutOffRule>(
              "cut_off", {"no_code", "mask"},
              "A cut-off reply without a program earns 0 (no_code), or is left out of its group (mask).");
  int64_t max_batch = section.as(kByNode | kFreeOnResume)
                          .integer("max_batch", 256, at_least(1), "Replies that a rank decodes at once.");
  int64_t draft_tokens =
      section.as(kFreeOnResume)
          .integer(
              "draft_tokens", 7, at_least(0).up_to(64),
              "The most tokens that a step drafts for a reply from earlier text, where that pays. 0: none.");
  double kv_cache_gb =
      section.as(kByNode | kFreeOnResume)
          .number("kv_cache_gb", 0, at_least(0),
                  "The KV cache's limit. 0: what a GPU has free beside a prompt's activations; 8 on a CPU.");
};

enum class Objective { grpo, gspo, cispo };
enum class LossMean { reply, token, constant };
enum class Schedule { constant, linear, cosine };

struct TrainOptions {
  Section section;
  int64_t steps = section.as(kFreeOnResume).integer("steps", 100, at_least(0), "Where train and sft stop.");
  int64_t prompts = section.integer("prompts", 16, at_least(1), "Prompts a step, over all ranks.");
  int64_t mini_batch =
      section.integer("mini_batch", 0, at_least(0), "Prompts an update. 0: all of a step's.");
  int64_t micro_batch_tokens =
      section.as(kByNode | kFreeOnResume)
          .integer("micro_batch_tokens", 16384, at_least(1),
                   "Tokens in one forward and backward pass. A longer sequence goes alone.");
  int64_t logit_chunk_tokens =
      section.as(kByNode | kFreeOnResume)
          .integer("logit_chunk_tokens", 1024, at_least(1), "Tokens whose logits are in memory at once.");
  bool activation_checkpointing = section.as(kByNode | kFreeOnResume)
                                      .flag("activation_checkpointing", true,
                                            "Keep activations within activation_gb: by smaller "
                                            "micro-batches, and then by recomputing layers.");
  double activation_gb =
      section.as(kByNode | kFreeOnResume)
          .number("activation_gb", 0, at_least(0),
                  "Memory for an update's activations. 0: 90% of a GPU's free memory; 8 on a CPU.");
  int64_t staleness = section.integer(
      "staleness", 0, at_least(0).up_to(8),
      "Steps that are sampled ahead while rewards are outstanding, and so the most that a reply lags.");
  std::optional<double> importance_cap = section.optional_number(
      "importance_cap", at_least(1),
      "Weigh a token by the trainer's probability over the sampler's, up to this. null: 2 with staleness.");
  int64_t redraws =
      section.integer("redraws", 0, at_least(0).up_to(100),
                      "Further rounds of sampling in a step, to replace groups without spread. Needs kl=0.");
  Objective objective = section.choice<Objective>(
      "objective", {"grpo", "gspo", "cispo"},
      "Clip each token's ratio (grpo), one ratio for a reply (gspo), or a detached weight (cispo).");
  LossMean loss_mean = section.choice<LossMean>(
      "loss_mean", {"reply", "token", "constant"},
      "Divide a reply's loss by its own length, by the mini-batch's mean, or by rollout.max_reply_tokens.");
  double clip_low =
      section.number("clip_low", 0.2, at_least(0).up_to(1), "The ratio is clipped at 1 minus this.");
  double clip_high = section.number("clip_high", 0.28, at_least(0), "The ratio is clipped at 1 plus this.");
  double kl =
      section.number("kl", 0.03, at_least(0), "The weight of the k3 estimate against the starting policy.");
  int64_t reseed_every = section.integer("reseed_every", 1, at_least(1),
                                         "Steps that share the checks' inputs, and so can reuse verdicts.");
  double learning_rate = section.number("learning_rate", 1e-6, at_least(0), "Of AdamW, at its peak.");
  int64_t warmup_steps = section.integer("warmup_steps", 0, at_least(0),
                                         "Steps over which the learning rate rises to its peak.");
  Schedule schedule =
      section.choice<Schedule>("schedule", {"constant", "linear", "cosine"}, "How it falls after them.");
  int64_t decay_steps =
      section.as(kFreeOnResume)
          .integer("decay_steps", 0, at_least(0), "The step at which it has fallen. 0: train.steps.");
  double decay_to =
      section.number("decay_to", 0, at_least(0).up_to(1), "The share of its peak that is left.");
  double beta1 = section.number("beta1", 0.9, at_least(0).below(1), "AdamW's decay of the mean gradient.");
  double beta2 =
      section.number("beta2", 0.999, at_least(0).below(1), "AdamW's decay of the squared gradient.");
  double epsilon = section.number("epsilon", 1e-8, above(0), "Added to AdamW's denominator.");
  double weight_decay = section.number("weight_decay", 0, at_least(0), "Of every trained weight.");
  double max_grad_norm =
      section.number("max_grad_norm", 1, at_least(0), "A longer gradient is scaled to this. 0: never.");

  int64_t decay_end() const { return decay_steps > 0 ? decay_steps : steps; }
};

struct SftOptions {
  Section section;
  std::vector<std::string> data =
      section.as(kByNode | kAcceptable).paths("data", "JSON Lines files of prompts with their replies.");
  int64_t batch = section.integer("batch", 16, at_least(1), "Examples a step, over all ranks.");
};

inline const std::vector<std::string> kBestMetrics{"eval/reward/mean", "eval/correct_rate", "reward/mean",
                                                   "none"};

struct CheckpointOptions {
  Section section;
  int64_t every = section.integer("every", 10, at_least(0), "Steps between checkpoints. 0: only at the end.");
  int64_t keep = section.integer("keep", 0, at_least(0),
                                 "Delete all but the best and this many of the newest. 0: keep all.");
  std::string best = kBestMetrics[section.choice<size_t>(
      "best", kBestMetrics,
      "The best checkpoint is the one whose step has the highest value of this metric. Those under eval/ are "
      "measured on validation tasks.")];
  bool on_stop = section.flag(
      "on_stop", true,
      "Hold the last step's state in host memory, and write it as a checkpoint on SIGTERM or a fault.");
};

enum class WandbMode { online, offline };

struct WandbOptions {
  Section section;
  std::string project =
      section.text("project", "", "Log to this project of Weights & Biases. Empty: do not.");
  std::string entity = section.text("entity", "", "Its team or user. Empty: your default.");
  std::string name = section.text("name", "", "The run's name there. Empty: that of run.dir.");
  std::string group = section.text("group", "", "Its group. A sweep's runs have the name of its folder.");
  WandbMode mode = section.choice<WandbMode>(
      "mode", {"online", "offline"},
      "offline only writes to wandb/ in the run folder, for wandb sync. WANDB_MODE may say so too.");
  int64_t samples_every =
      section.integer("samples_every", 10, at_least(0), "Steps between tables of samples. 0: none.");
};

enum class Split { held_out, train, all, validation };

struct EvalOptions {
  Section section;
  Split split = section.choice<Split>("split", {"held_out", "train", "all", "validation"},
                                      "The prompts that eval measures on.");
  int64_t every = section.integer(
      "every", 0, at_least(0),
      "Steps between evaluations in training, which also has one before the first step. 0: none.");
  int64_t replies = section.integer("replies", 0, at_least(0), "Replies to each prompt. 0: rollout.replies.");
  bool compare_compile = section.flag("compare_compile", false,
                                      "The eval command also times correct programs against torch.compile.");
};

}  // namespace stitch
