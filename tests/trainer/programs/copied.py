import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x / (1.0 + x.abs())
