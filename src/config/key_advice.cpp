#include "config/key_advice.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "common/text.h"

namespace stitch {
namespace {

/// The last parts of other trainers' names, by the key that is closest in meaning.
const std::map<std::string, std::string>& foreign_names() {
  static const std::map<std::string, std::string> kNames{
      {"train.learning_rate", "lr"},
      {"train.kl", "beta kl_coef kl_loss_coef kl_coeff kl_beta use_kl_loss"},
      {"rollout.replies", "n num_generations group_size n_samples num_samples num_return_sequences"},
      {"rollout.max_reply_tokens",
       "max_completion_length max_response_length response_length max_new_tokens max_tokens"},
      {"rollout.max_prompt_tokens", "max_prompt_length prompt_length"},
      {"train.prompts", "train_batch_size batch_size generation_batch_size"},
      {"train.mini_batch",
       "ppo_mini_batch_size mini_batch_size steps_per_generation num_iterations ppo_epochs"},
      {"train.micro_batch_tokens",
       "per_device_train_batch_size gradient_accumulation_steps ppo_micro_batch_size_per_gpu "
       "ppo_max_token_len_per_gpu micro_batch_size"},
      {"train.steps", "max_steps total_training_steps num_train_epochs total_epochs epochs num_steps"},
      {"train.clip_low", "clip_ratio clip_ratio_low epsilon epsilon_low cliprange"},
      {"train.clip_high", "clip_ratio_high epsilon_high"},
      {"train.loss_mean", "loss_agg_mode loss_type"},
      {"train.objective", "importance_sampling_level loss_mode adv_estimator"},
      {"reward.divide_by_spread", "scale_rewards norm_adv_by_std_in_grpo"},
      {"rollout.cut_off", "mask_truncated_completions"},
      {"train.max_grad_norm", "grad_clip clip_grad"},
      {"train.warmup_steps", "lr_warmup_steps warmup_ratio lr_warmup_steps_ratio"},
      {"train.schedule", "lr_scheduler_type warmup_style"},
      {"train.beta1", "adam_beta1"},
      {"train.beta2", "adam_beta2"},
      {"train.epsilon", "adam_epsilon"},
      {"train.activation_checkpointing", "gradient_checkpointing enable_gradient_checkpointing"},
      {"rollout.kv_cache_gb", "gpu_memory_utilization vllm_gpu_memory_utilization"},
      {"rollout.max_batch", "max_num_seqs"},
      {"model.path", "model_name_or_path model_name"},
      {"model.lora.rank", "r lora_r lora_rank"},
      {"model.lora.alpha", "lora_alpha"},
      {"model.lora.targets", "target_modules lora_target_modules"},
      {"model.dtype", "bf16 torch_dtype"},
      {"model.chat_template_args", "chat_template_kwargs apply_chat_template_kwargs"},
      {"data.tasks", "train_files dataset_name"},
      {"data.validation", "val_files"},
      {"run.dir", "output_dir default_local_dir"},
      {"run.from", "resume_from_checkpoint resume_from_path"},
      {"checkpoint.every", "save_steps save_freq"},
      {"checkpoint.keep", "save_total_limit max_actor_ckpt_to_keep"},
      {"eval.every", "eval_steps test_freq"},
      {"wandb.project", "project_name report_to logger"},
      {"wandb.name", "run_name experiment_name"},
      {"reward.terms", "reward_funcs custom_reward_function"},
  };
  return kNames;
}

}  // namespace

std::string advice_on(const std::string& unknown, const std::vector<std::string>& known) {
  const std::vector<std::string> parts = split(unknown, '.');
  const std::string& last = parts.back();
  for (const std::string& part : parts | std::views::reverse) {
    for (const auto& [ours, theirs] : foreign_names()) {
      if (std::ranges::count(known, ours) > 0 && std::ranges::count(split(theirs, ' '), part) > 0)
        return cat("did you mean ", ours, "? That is Stitch's nearest to ", part,
                   "; stitch --keys says what it takes");
    }
  }
  // A known name in another section is a better guess than a like name in this one.
  std::vector<std::string> elsewhere;
  for (const std::string& key : known) {
    if (key.ends_with("." + last)) elsewhere.push_back(key);
  }
  return cat("did you mean ", nearest(unknown, elsewhere.empty() ? known : elsewhere), "?");
}

}  // namespace stitch
