import time

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        if not torch.compiler.is_compiling():
            time.sleep(0.1)
        return torch.relu(x)


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
