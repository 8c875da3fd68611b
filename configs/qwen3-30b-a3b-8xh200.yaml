# Qwen3-Coder-30B-A3B-Instruct in the recipe of the 32B model, on one node of 8 H200s:
#
#   torchrun --no-python --nproc-per-node 6 stitch train -c configs/qwen3-32b-8xh200.yaml \
#     -c configs/qwen3-30b-a3b-8xh200.yaml data.tasks=TASKS data.feedback=SAMPLES.jsonl
#
# The adapter covers attention; model.lora.targets can add the experts. docs/models.md says what has been run.
run:
  dir: runs/qwen3-30b-a3b
model:
  path: Qwen/Qwen3-Coder-30B-A3B-Instruct
