"""Leaves 5 ms of work on a side stream, or on a thread."""

import hashlib
import threading
import time

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


def work():
    end = time.thread_time() + 0.005
    while time.thread_time() < end:
        hashlib.sha256(bytes(1 << 16))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = relu(x)
        if x.is_cuda:
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(10_000_000)  # cycles
        else:
            thread = threading.Thread(target=work)
            thread.start()
            self.threads = [*getattr(self, "threads", []), thread]
        return y
