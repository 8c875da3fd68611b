# A pretrained model with LoRA in place of the proxy's policy, layered over proxy.yaml. docs/proxy.md has the commands.
model:
  path: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: bf16
  lora:
    rank: 32
    alpha: 32
data:
  skills:
    optimize: 0
rollout:
  max_prompt_tokens: 512
  max_reply_tokens: 768
sft:
  batch: 1
train:
  steps: 20
  prompts: 2
  learning_rate: 1.0e-4
checkpoint:
  every: 2
eval:
  replies: 1
