# Qwen3-235B-A22B in the recipe of the 32B model, split over a node's 8 H200s. Other machines score, each under
# `stitch serve serve.address=0.0.0.0`, with the same STITCH_WORKER_TOKEN as here:
#
#   torchrun --no-python --nproc-per-node 8 stitch train -c configs/qwen3-32b-8xh200.yaml \
#     -c configs/qwen3-235b-a22b-8xh200.yaml 'reward.workers=[http://node1:8470]' \
#     data.tasks=TASKS data.feedback=SAMPLES.jsonl
#
# The adapter covers attention. docs/cluster.md says what has been run.
run:
  dir: runs/qwen3-235b-a22b
model:
  path: Qwen/Qwen3-235B-A22B
  tensor_parallel: 8
sandbox:
  devices: []
