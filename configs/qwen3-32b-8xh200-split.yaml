# The recipe of the 32B model on one node of 8 H200s, as two copies of the model, each split over four GPUs:
#
#   torchrun --no-python --nproc-per-node 8 stitch train -c configs/qwen3-32b-8xh200.yaml \
#     -c configs/qwen3-32b-8xh200-split.yaml data.tasks=TASKS data.feedback=SAMPLES.jsonl
#
# All eight GPUs also score, once sampling has released its KV cache. docs/cluster.md says what has been run.
run:
  dir: runs/qwen3-32b-split
model:
  tensor_parallel: 4
sandbox:
  devices: []
