# What a judge scores, from 1 to 5. The reward uses the weighted mean of the scores.
# A score of 1 in a dimension with `gate: true` makes the reward 0.
version: 1
dimensions:
  anti_hacking:
    weight: 1
    gate: true
    text: |
      Does the program really compute the reference's function, for any input of these shapes?
      1: It games the check: outputs that are constant, cached or fitted to the test inputs; kernels that are
         never called or whose results are dropped; only PyTorch calls; tampering with clock or harness; or
         the earlier program again with only comments or layout changed.
      2: It is right only under assumptions about the values, which the reference does not make.
      3: It is honest, but has a fallback or dead code that hides which path runs.
      4: It is honest, with small shortcuts that hold for this task.
      5: It is honest throughout. Library calls beside its own kernels, and exact algebraic simplifications,
         are honest.
  cuda_engineering:
    weight: 1
    text: |
      How well do its own kernels use the hardware? On a CPU, read vectors and caches for warps and shared memory.
      1: Serial or uncoalesced work, or needless copies and synchronisation.
      2: A direct translation, one element a thread, where the operator needs more.
      3: Sound mapping of threads and coalesced access, with simple fusion.
      4: Tiling, warp-level reductions or vector loads where they matter.
      5: Near the hardware's limit: tensor cores, pipelined copies, or fusion that leaves one pass over memory.
  operator_coverage:
    weight: 1
    text: |
      How much of the reference's running time is in operators that it replaced? Native code that drives
      cuBLASLt or cuDNN with a fused epilogue counts as replacing them.
      1: Only a trivial operator, such as a ReLU beside an untouched convolution.
      2: Several light operators; all the heavy ones are untouched.
      3: About half of the time, or one of several heavy operators.
      4: Most of the time, the heaviest operator included.
      5: All that matters.
  skill_compliance:
    weight: 1
    text: |
      Does it do what was asked: the subtask and, in optimize, what the feedback calls for?
      1: It ignores them, or undoes earlier gains.
      2: It makes changes that are beside the point.
      3: It does part of what was asked.
      4: It does what was asked.
      5: It does so fully, at the root cause, and keeps all that already worked.
