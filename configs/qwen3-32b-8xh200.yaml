# The recipe of StitchCUDA (arXiv 2603.02637), on one node of 8 H200s. Six GPUs train and two score:
#
#   torchrun --no-python --nproc-per-node 6 stitch train -c configs/qwen3-32b-8xh200.yaml \
#     data.tasks=TASKS data.feedback=SAMPLES.jsonl
#
# A rank holds 66 GB of weights and 12 GB of LoRA state, and gives most of the rest to its KV cache, so it
# cannot share its GPU with the candidates. At full length a prompt takes 2.1 GB of that cache and a reply
# 4.3 GB; a rank decodes as many at once as fit. Without reward.judge.endpoint and .model, the built-in
# judge scores.
#
# One GPU scores a step's 96 programs in about 85 s, so a second GPU saves more by scoring than by
# training. With train.staleness=1, scoring is hidden: give it one GPU, and start seven ranks.
run:
  dir: runs/qwen3-32b
model:
  path: Qwen/Qwen3-32B
  lora:
    rank: 128
    alpha: 128
data:
  samples_per_skill: 200
  # The test split of KernelBench (Scaling Intelligence Lab, MIT), as zzj1111/kernelauto at 5e5bd17 (Apache-2.0)
  # draws it: 20 problems of level 1, 20 of level 2 and 10 of level 3.
  held_out_ids: [
    level1/2, level1/3, level1/10, level1/15, level1/19, level1/29, level1/30, level1/34, level1/35, level1/47,
    level1/48, level1/51, level1/61, level1/62, level1/64, level1/68, level1/84, level1/85, level1/93, level1/95,
    level2/1, level2/3, level2/6, level2/10, level2/13, level2/20, level2/21, level2/23, level2/31, level2/34,
    level2/44, level2/47, level2/53, level2/55, level2/59, level2/63, level2/68, level2/80, level2/85, level2/87,
    level3/2, level3/18, level3/19, level3/21, level3/22, level3/23, level3/24, level3/32, level3/38, level3/39]
rollout:
  replies: 6
  max_prompt_tokens: 8192
  max_reply_tokens: 16384
  temperature: 0.9
  top_p: 0.95
  top_k: 20
reward:
  tau: 0.3
  lambda: 1.0
  r_max: 5
sandbox:
  target: cuda
  devices: [6, 7]
train:
  prompts: 16
  mini_batch: 8
  learning_rate: 1.0e-6
  clip_low: 0.2
  clip_high: 0.28
  kl: 0.03
  micro_batch_tokens: 24576
checkpoint:
  every: 5
  keep: 3
