"""Its extension calls the library."""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = "torch::Tensor run(torch::Tensor x) { return (x + x.abs()) / 2; }"
own = load_inline("own", SOURCE, functions=["run"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return own.run(x)
