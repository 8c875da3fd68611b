"""Fails if the warm Python has called CUDA, which shows even where there is no GPU."""

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        assert not torch.cuda._is_in_bad_fork()
        return torch.relu(x)
