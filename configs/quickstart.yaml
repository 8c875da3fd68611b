# GRPO on the tiny policy that scripts/quickstart warm-starts. It shows the machinery, not a useful Coder.
run:
  dir: runs/quickstart
model:
  path: runs/quickstart-warm-start/final
  lora:
    rank: 0
data:
  tasks: data/quickstart/tasks
  feedback: runs/quickstart-warm-start/feedback.jsonl
  prompts: data/quickstart/prompts
rollout:
  replies: 8
  max_prompt_tokens: 384
  max_reply_tokens: 96
sandbox:
  run_timeout_s: 10
train:
  steps: 40
  prompts: 8
  learning_rate: 5.0e-4
  schedule: cosine  # At the full rate, the last few failures push so small a policy off what it has learnt.
  decay_steps: 40
  decay_to: 0.1
  activation_checkpointing: false
  reseed_every: 40  # The policy often repeats itself, and equal inputs let it reuse the verdicts.
checkpoint:
  every: 20
eval:
  split: train  # A policy this small only memorises.
