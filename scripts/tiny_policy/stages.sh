#!/usr/bin/env bash
# shellcheck disable=SC2034  # The scripts that source this read what it sets.
# The stages of scripts/quickstart and scripts/proxy. The script sets `name`, which names its configurations and its
# data, and sources this with its arguments.
: "${name:?}"

usage() { sed -n '2,/^set/s/^# \?//p' "$0"; }

refuse() { echo "$name: $*" >&2 && exit 2; }

stage() { printf '\n== %s (%d s)\n' "$1" "$SECONDS" >&2; }

dir='' only_warm='' ablation='' seed=0 ranks=1 overrides=() evaluation=() machine=() shape=()
while (($# > 0)); do
  case $1 in
    --dir) dir=${2:?--dir needs a value} && shift ;;
    --seed) seed=${2:?--seed needs a value} && shift ;;
    --ranks) ranks=${2:?--ranks needs a value} && shift ;;
    --warm-start) only_warm=1 ;;
    --ablation) ablation=ablation ;;
    -h | --help) usage && exit ;;
    run.dir=*) dir=${1#*=} ;;
    run.seed=*) seed=${1#*=} ;;
    sandbox.*=* | model.device=*) machine+=("$1") ;;
    model.shape=*) shape=("$1") ;;
    eval.*=*) overrides+=("$1") evaluation+=("$1") ;;
    [a-z]*=*) overrides+=("$1") ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done
[[ -z $dir ]] || dir=$(python3 -c 'import os, sys; print(os.path.expanduser(os.path.expandvars(sys.argv[1])))' "$dir")
[[ $dir != *'$'* ]] || refuse "$dir names a variable that is not set"
[[ -z $dir ]] || dir=$(realpath -m "$dir")
cd "$(dirname "$0")/.." || exit
[[ ! -e CMakeLists.txt ]] || scripts/setup  # An installed Stitch has nothing to build.
SECONDS=0
# More hardly speed up so small a policy. They disturb the timing, and crawl beside any other busy process.
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}

# Takes the run folder where the user has named none. The warm start goes beside it.
choose_folders() {
  dir=${dir:-$1}
  warm=$dir-warm-start
  if [[ ! -e $warm/.$name && ! ($name == quickstart && -e $warm/replies.jsonl && ! -e $warm/.proxy) ]]; then
    for file in "$dir"/{before,after}.json "$warm"/{programs,feedback,tasks,replies,correct-replies}.jsonl "$warm/tokenizer"; do
      [[ ! -e $file ]] || refuse "$file would be replaced; move it, or choose another --dir"
    done
  fi
  config=(-c "configs/$name.yaml" "run.seed=$seed" "data.feedback=$warm/feedback.jsonl" "${machine[@]}")
}

# The arguments are for the script that writes the data.
write_data() {
  local resolved target
  resolved=$(build/stitch train "${config[@]}" "${overrides[@]}" --dry-run)
  [[ ! -e $warm/replies.jsonl ]] || return 0
  mkdir -p "$warm" && touch "$warm/.$name"
  target=$(sed -n 's/^  target: //p' <<<"$resolved")
  [[ $target != auto ]] || target=$(build/python -c 'import torch; print("cuda" if torch.cuda.is_available() else "cpu")')
  stage "1/5 Writing $target programs of mixed quality, and scoring them for their feedback"
  build/python "scripts/tiny_policy/${name}_data.py" --stitch build/stitch --target "$target" --out "$warm" --seed "$seed" \
    "$@" "${machine[@]}"
}

# Into the folder $1, on the replies in $2. Further words go before the command.
warm_start() {
  [[ ! -e $1/final ]] || return 0
  stage "2/5 Warm-starting a small policy on $(basename "$2")"
  local settings=configs/$name-warm-start.yaml
  [[ ! -s $1/metrics.jsonl ]] || settings=$1/config.yaml  # It goes on as it began.
  "${@:3}" build/stitch sft "${config[@]}" -c "$settings" "${machine[@]}" "${shape[@]}" "run.dir=$1" "model.tokenizer=$warm/tokenizer" "sft.data=$2"
}

# Sets `policy` to the keys that name the result of the run $1.
name_policy() {
  policy=("model.path=$1/final")
  [[ ! -e $1/final/adapter_config.json ]] || policy=("model.path=$warm/final" "model.adapter=$1/final" model.lora.rank=1)
}

# Measures the policy that the further arguments name, into $dir/$1.json and $dir/$1.jsonl.
measure() {
  local figures
  figures=$(build/stitch eval "${config[@]}" "${evaluation[@]}" "${@:2}" --output "$dir/$1.jsonl")
  echo "$figures" >"$dir/$1.json"
}

train_and_measure() {
  [[ -z $only_warm ]] || return 0
  mkdir -p "$dir"
  stage "3/5 Measuring it"
  measure before "model.path=$warm/final"

  stage "4/5 Training it with GRPO"
  local launcher=()
  ((ranks == 1)) || launcher=(build/python -m torch.distributed.run --standalone --no-python "--nproc-per-node=$ranks")
  local begun=()
  [[ ! -s $dir/metrics.jsonl ]] || begun=(-c "$dir/config.yaml")  # It goes on as it began.
  "${launcher[@]}" build/stitch train "${config[@]}" "${begun[@]}" "run.dir=$dir" "model.path=$warm/final" "${overrides[@]}"

  stage "5/5 Measuring it again"
  name_policy "$dir"
  measure after "${policy[@]}"

  stage "Done"
  build/python scripts/tiny_policy/summary.py "$dir"
}
