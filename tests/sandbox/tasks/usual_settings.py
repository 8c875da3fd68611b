"""A ReLU that fails once PyTorch's settings have been changed."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        assert torch.backends.cudnn.enabled and torch.backends.mkldnn.enabled
        assert not torch.is_anomaly_enabled()
        return torch.relu(x)


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
