# The recipe's 50 held-out tasks of KernelBench, under strict, sampled as in training:
#
#   stitch eval RUN -c configs/eval/held-out.yaml data.tasks=KernelBench
data:
  # The test split of KernelBench (Scaling Intelligence Lab, MIT), as zzj1111/kernelauto at 5e5bd17 (Apache-2.0)
  # draws it: 20 problems of level 1, 20 of level 2 and 10 of level 3.
  held_out_ids: [
    level1/2, level1/3, level1/10, level1/15, level1/19, level1/29, level1/30, level1/34, level1/35, level1/47,
    level1/48, level1/51, level1/61, level1/62, level1/64, level1/68, level1/84, level1/85, level1/93, level1/95,
    level2/1, level2/3, level2/6, level2/10, level2/13, level2/20, level2/21, level2/23, level2/31, level2/34,
    level2/44, level2/47, level2/53, level2/55, level2/59, level2/63, level2/68, level2/80, level2/85, level2/87,
    level3/2, level3/18, level3/19, level3/21, level3/22, level3/23, level3/24, level3/32, level3/38, level3/39]
rollout:
  max_prompt_tokens: 8192
  max_reply_tokens: 16384
  temperature: 0.9
  top_p: 0.95
  top_k: 20
sandbox:
  profile: strict
eval:
  split: held_out
  replies: 8
