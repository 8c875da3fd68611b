# The proxy's supervised warm start, layered over proxy.yaml.
run:
  dir: runs/proxy-warm-start
model:
  path: null
  shape: data/proxy/model.json
  tokenizer: runs/proxy-warm-start/tokenizer
sft:
  data: runs/proxy-warm-start/replies.jsonl
  batch: 16
train:
  steps: 2500
  learning_rate: 3.0e-3
  warmup_steps: 50
  schedule: cosine
  beta2: 0.99
checkpoint:
  every: 0
