#!/usr/bin/env bash
# A whole experiment under Slurm: starts a judge on a GPU of its own, waits for it, trains, and evaluates on all
# ranks. The figures go to RUN_DIR/evaluations, and a table to the job's log. Submit it again to resume.
#
# Usage: sbatch [OPTION...] scripts/cluster/experiment.sbatch JUDGE RUN_DIR ARGUMENT...
#   OPTION    overrides those below, which suit the 32B recipe: five GPUs of a node train, two score, and the
#             first node's remaining one judges
#   JUDGE     the judging model, as vLLM takes it
#   RUN_DIR   the run folder, on shared storage
#   ARGUMENT  goes to `stitch train`
# Submit it from Stitch's folder, or name the program in STITCH. JUDGE_GPU is the judge's GPU (5), JUDGE_WAIT_S
# how long it may take to start (1800), and JUDGE_SERVER the command that takes vllm's arguments (vllm).
#
#SBATCH --job-name=stitch
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=5
#SBATCH --gres=gpu:8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=24:00:00
set -euo pipefail

say() { echo "experiment.sbatch: $*" >&2; }
refuse() { say "$@" && exit 2; }

[[ -n ${SLURM_JOB_ID:-} ]] || refuse "submit this with sbatch"
[[ $# -ge 2 && $1 != -* && $2 != -* && $2 != *=* ]] ||
  refuse "usage: sbatch [OPTION...] scripts/cluster/experiment.sbatch JUDGE RUN_DIR ARGUMENT..."
stitch=$(realpath -ms "${STITCH:-build/stitch}")
[[ -x $stitch ]] || refuse "$stitch is missing; submit from Stitch's folder after scripts/setup, or set STITCH"
judge=$1 run=$2
shift 2

# This script runs on the first node. 
MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export MASTER_ADDR MASTER_PORT=${MASTER_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
port=$((MASTER_PORT + 10000))
endpoint=http://$MASTER_ADDR:$port/v1
settings=("$@" "run.dir=$run" "reward.judge.endpoint=$endpoint" "reward.judge.model=$judge")
"$stitch" train "${settings[@]}" --dry-run >/dev/null

# Other users of the cluster can reach the port. The key stays off the command lines, which they can read.
STITCH_JUDGE_API_KEY=$(head -c 24 /dev/urandom | base64)
export STITCH_JUDGE_API_KEY
mkdir -p "$run"
log=$run/judge-$SLURM_JOB_ID.log
say "starting the judge; its log is $log"
CUDA_VISIBLE_DEVICES=${JUDGE_GPU:-5} VLLM_API_KEY=$STITCH_JUDGE_API_KEY \
  "${JUDGE_SERVER:-vllm}" serve "$judge" --host 0.0.0.0 --port "$port" >>"$log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null || true' EXIT

deadline=$((SECONDS + ${JUDGE_WAIT_S:-1800}))
until curl --silent --fail --max-time 10 --noproxy '*' --output /dev/null "http://127.0.0.1:$port/health"; do
  kill -0 "$server" 2>/dev/null || { say "the judge has ended: $(tail -n 5 "$log")" && exit 1; }
  ((SECONDS < deadline)) || { say "the judge was not ready within JUDGE_WAIT_S" && exit 1; }
  sleep 2
done

# Binding would confine a node's builds to its first rank's cores. When a rank ends, rank 0 needs time for its
# checkpoint, so the others are not killed at once.
on_all_ranks=(srun --cpu-bind=none --kill-on-bad-exit=0 --wait=300 "$stitch")
"${on_all_ranks[@]}" train "${settings[@]}"
"${on_all_ranks[@]}" eval "$run" --format text
