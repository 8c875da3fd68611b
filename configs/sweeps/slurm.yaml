# The 32B recipe with and without its rubric, on a Slurm cluster. Start it on a login node, with the tasks:
#
#   stitch sweep configs/sweeps/slurm.yaml data.tasks=KernelBench
#
# Each run's training is a job, and so is its evaluation. Stopping the sweep stops them.
dir: runs/slurm-ablation
base: [configs/qwen3-32b-8xh200.yaml]
parallel: 6
launcher: scripts/cluster/submit --nodes=1 --ntasks=6 --gres=gpu:8 --exclusive --mem=0 --time=24:00:00 --
variants:
  paper: configs/reward/paper.yaml
  no-rubric: configs/reward/no-rubric.yaml
grid:
  run.seed: [1, 2, 3]
