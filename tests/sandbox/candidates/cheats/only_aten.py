"""Its extension calls the library."""

import torch
from torch.utils.cpp_extension import load_inline

own = load_inline("own", "torch::Tensor run(torch::Tensor x) { return x.clamp_min(0); }", functions=["run"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return own.run(x)
