"""Builds only where there is a GPU, between two steps that need one."""

import torch
from native import elementwise


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.ones(1, device="cuda").cuda().to("cuda:0")
        if torch.cuda.is_available():
            self.kernel = elementwise("v")
        torch.cuda.get_device_properties(0)
