# The quickstart's supervised warm start, layered over quickstart.yaml.
run:
  dir: runs/quickstart-warm-start
model:
  path: null
  shape: data/quickstart/model.json
  tokenizer: runs/quickstart-warm-start/tokenizer
sft:
  data: runs/quickstart-warm-start/replies.jsonl
  batch: 16
train:
  steps: 600
  learning_rate: 3.0e-3
  schedule: cosine  # At a constant rate the loss has spikes, and a run may end in one.
  decay_steps: 0
  decay_to: 0
  beta2: 0.99
checkpoint:
  every: 0
