"""Only its ReLU is its own. It spells the convolution as a product."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(512, 512, 1)
        self.linear = torch.nn.Linear(512, 10)

    def forward(self, x):
        weight = self.conv.weight.view(1, 512, 512).expand(len(x), -1, -1)
        return self.linear(relu(torch.baddbmm(self.conv.bias[:, None], weight, x.flatten(2))).mean(2))
