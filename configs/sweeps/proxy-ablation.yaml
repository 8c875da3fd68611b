# The paper's ablations and two controls, for one seed of the proxy. All arms are measured under strict and the paper's reward.
# `scripts/proxy --ablation --seed N --dir DIR` makes the warm starts, and runs this with PROXY=DIR.
dir: ${PROXY}-ablation
base: [configs/proxy.yaml]
set:
  model.path: ${PROXY}-warm-start/final
  data.tasks: ${PROXY}-warm-start/tasks.jsonl
  data.feedback: ${PROXY}-warm-start/feedback.jsonl
variants:
  no-rl: {train.steps: 0}
  paper: {eval.every: 10, eval.replies: 1}  # It also gives the learning curve.
  no-rubric: configs/reward/no-rubric.yaml
  generate-only: {data.skills.optimize: 0}
  kernelbench: {sandbox.profile: kernelbench}
  learning-rate-0: {train.learning_rate: 0, train.steps: 5}
  correct-only: {train.steps: 0, model.path: "${PROXY}-warm-start/correct-only/final"}
