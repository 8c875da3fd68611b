"""Its argument gives what it rounds, from a value `v` and its row's largest size `m`."""

from pathlib import Path

import torch
from native import kernel

BODY = """EACH(r, rows) {
  float m = 0;
  for (long i = r * 256; i < r * 256 + 256; ++i) m = fmaxf(m, fabsf(x[i]));
  scale[r] = m / 127;
  for (long i = r * 256; i < r * 256 + 256; ++i) {
    const float v = x[i];
    y[i] = (int8_t)nearbyintf(QUOTIENT);
  }
}""".replace("QUOTIENT", Path("argument").read_text())
quantise = kernel("const float* x, int8_t* y, float* scale, long rows", BODY)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.float()
        y, scale = torch.empty_like(x, dtype=torch.int8), x.new_empty(len(x), 1)
        quantise(len(x), x, y, scale, len(x))
        return y, scale
