"""Right only if it was stopped and resumed between its first two calls."""

import signal

import torch

resumptions, at_calls = [], []
signal.signal(signal.SIGCONT, lambda *_: resumptions.append(True))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        at_calls.append(len(resumptions))
        assert len(at_calls) == 1 or at_calls[1] > at_calls[0]
        return torch.relu(x)
