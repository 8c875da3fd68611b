# KernelBench's own protocol: one greedy reply to each task, checked and timed as its evaluator does.
# The prompt is still Stitch's. The tasks that a run trained on are reported apart from the held-out ones.
#
#   stitch eval RUN -c configs/eval/kernelbench.yaml data.tasks=KernelBench
data:
  feedback: []
rollout:
  max_prompt_tokens: 8192
  max_reply_tokens: 16384
  top_k: 1
sandbox:
  profile: kernelbench
  precision: auto
  baseline: eager
eval:
  split: all
  replies: 1
  compare_compile: false
