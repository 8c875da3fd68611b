# GRPO on the small policy that scripts/proxy warm-starts, measured on compositions that it has never seen.
run:
  dir: runs/proxy
model:
  path: runs/proxy-warm-start/final
  lora:
    rank: 0
data:
  tasks: runs/proxy-warm-start/tasks.jsonl
  feedback: runs/proxy-warm-start/feedback.jsonl
  prompts: data/quickstart/prompts
rollout:
  replies: 6
  max_prompt_tokens: 384
  max_reply_tokens: 96
sandbox:
  run_timeout_s: 10
  gpu_queues: 1  # Its programs use one stream.
train:
  steps: 40
  prompts: 8
  learning_rate: 2.0e-4
  activation_checkpointing: false
checkpoint:
  every: 10
  best: none
eval:
  replies: 2
agents:
  iterations: 3
  compare_compile: false
  profilers: false
