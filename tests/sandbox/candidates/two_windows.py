"""Wrong in one element of each row that its argument names."""

from pathlib import Path

import torch

rows = [int(row) for row in Path("argument").read_text().split()]


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.relu(x)
        for row in rows:
            y[row, -1] += row
        return x[0, :7] > 0, y
