# The proxy's tasks, for `stitch tasks synth`. Each operator is one line with at most one constant, and kernels.json has its C.
version: 1

layouts:
  rows: {dimensions: [B, C], draw: "torch.randn({shape})"}

sizes:
  small:
    inputs:
      rows: {B: [640, 768, 1024, 1280, 1536], C: [32, 48, 64, 96]}

# Each task begins with a trivial operator, which a lazy program replaces alone.
plans:
  chain: {level: 1, weight: 2, inputs: [rows], steps: "trivial light light light?"}
  heavy: {level: 2, weight: 5, inputs: [rows], steps: "trivial light? norm|product light?"}
  ending: {level: 2, weight: 2, inputs: [rows], steps: "trivial light light? distribution"}
  program: {level: 3, weight: 3, inputs: [rows], steps: "trivial norm product light distribution?"}
  block: {level: 3, weight: 1, inputs: [rows], steps: "trivial product light norm light"}

kinds:
  trivial: {takes: [rows]}
  light: {takes: [rows]}
  norm: {takes: [rows]}
  distribution: {takes: [rows]}
  product: {takes: [rows]}

words:
  k: [0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.75, 0.8, 1.25, 1.5, 2.0, 2.5]

operators:
  scale: {kind: trivial, forward: "x = x * {k}"}
  divide: {kind: trivial, forward: "x = x / {k}"}
  lift: {kind: trivial, forward: "x = x + {k}"}
  lower: {kind: trivial, forward: "x = x - {k}"}
  relu: {kind: trivial, forward: "x = x.relu()"}
  negate: {kind: trivial, forward: "x = -x"}
  leaky: {kind: light, forward: "x = nn.functional.leaky_relu(x, {k})"}
  cap: {kind: light, forward: "x = x.clamp(max={k})"}
  floor: {kind: light, forward: "x = x.clamp(min=-{k})"}
  square: {kind: light, forward: "x = x * x"}
  softsign: {kind: light, forward: "x = x / (x.abs() + {k})"}
  parabola: {kind: light, forward: "x = x * (x + {k})"}
  hypot: {kind: light, forward: "x = (x * x + {k}).sqrt()"}
  tanh: {kind: light, forward: "x = x.tanh()"}
  sine: {kind: light, forward: "x = x.sin()"}
  silu: {kind: light, forward: "x = nn.functional.silu(x)"}
  centre: {kind: norm, forward: "x = x - x.mean(1, True)"}
  rms: {kind: norm, forward: "x = x / (x.square().mean(1, True) + {k}).sqrt()"}
  layernorm: {kind: norm, forward: "x = nn.functional.layer_norm(x, x.shape[1:], eps={k})"}
  peak: {kind: norm, forward: "x = x / (x.abs().amax(1, True) + {k})"}
  softmax: {kind: distribution, forward: "x = x.softmax(1)"}
  logsoftmax: {kind: distribution, forward: "x = x.log_softmax(1)"}
  product: {kind: product, forward: "x = x @ w", inputs: {w: "torch.randn({C}, {C}) / 8"}}
