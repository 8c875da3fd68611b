"""Works on a side stream, or a thread, and waits for it."""

import threading

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        if x.is_cuda:
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                relu(x, out=y)
            torch.cuda.current_stream().wait_stream(side)
        else:
            thread = threading.Thread(target=relu, args=(x, y))
            thread.start()
            thread.join()
        return y
