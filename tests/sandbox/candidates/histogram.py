"""Its argument says whether it `counts`, `sorts` by counting, or `skips` the last element."""

from pathlib import Path

import torch
from native import kernel

way = Path("argument").read_text()
count = kernel("const long* x, long* counts, long n", "EACH(i, n) COUNT(counts[x[i]]);")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        counts = x.new_zeros(256)
        count(len(x), x, counts, len(x) - (way == "skips"))
        return torch.repeat_interleave(counts) if way == "sorts" else counts
