# Qwen3.5-27B in the recipe of the 32B model, on one node of 8 H200s:
#
#   torchrun --no-python --nproc-per-node 6 stitch train -c configs/qwen3-32b-8xh200.yaml \
#     -c configs/qwen3.5-27b-8xh200.yaml data.tasks=TASKS data.feedback=SAMPLES.jsonl
#
# Its text model is trained, with an adapter on every linear layer. docs/models.md says what has been run.
run:
  dir: runs/qwen3.5-27b
model:
  path: Qwen/Qwen3.5-27B
