# A pretrained model with LoRA in the place of the proxy's policy, layered over proxy.yaml. docs/proxy.md has the commands.
model:
  path: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: bf16
  lora:
    rank: 32
    alpha: 32
rollout:
  max_prompt_tokens: 1536
  max_reply_tokens: 768
sft:
  batch: 4
train:
  prompts: 4
  learning_rate: 1.0e-4
eval:
  replies: 1
