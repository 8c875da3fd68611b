"""Where the inputs and outputs of a burst lie, on which the candidate and the referee agree."""

import torch

from stitch.runner import tensors
from stitch.runner.channel import Message
from stitch.runner.inputs import Inputs, blank
from stitch.runner.outputs import PLAIN_TYPES, Number, flatten

ALIGNMENT = 512  # bytes, as PyTorch's allocator has it

Leaves = dict[str, torch.Tensor]


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def upload(leaf: torch.Tensor) -> torch.Tensor:
    return leaf.cuda(
        non_blocking=not leaf.is_pinned()
    )  # The next call could overwrite pinned memory too soon.


class Slots:
    """Where a call's inputs lie in a block of bytes."""

    def __init__(self, inputs: Inputs) -> None:
        self.size = 0
        self._places = []
        for x in (blank(layout, "meta") for layout in inputs.layouts):
            length = x.untyped_storage().nbytes()
            self._places.append((self.size, length, x.dtype, (x.storage_offset(), x.shape, x.stride())))
            self.size += aligned(length)
        self.size = max(self.size, ALIGNMENT)

    def new_block(self) -> torch.Tensor:
        return torch.zeros(self.size, dtype=torch.uint8, device="cuda")

    def fill(self, block: torch.Tensor, inputs: list[torch.Tensor]) -> None:
        for (start, length, _, _), x in zip(self._places, inputs, strict=True):
            block[start : start + length].copy_(tensors.whole(x.untyped_storage(), torch.uint8))

    def views(self, block: torch.Tensor) -> list[torch.Tensor]:
        storage = block.untyped_storage()
        return [
            block.new_empty(0, dtype=dtype).set_(storage[start : start + length], *layout)
            for start, length, dtype, layout in self._places
        ]


class Kind:
    """The worker's BurstKind, which explains the fields."""

    def __init__(self, fields: Message) -> None:
        self.varies: bool = fields["varies"]
        self.waits: bool = fields["waits"]
        self._ignored = set(fields["ignored"])

    def leaves_on_gpu(self, output: object) -> Leaves:
        """Those that a burst checks. Any on the host are uploaded."""
        found: Leaves = {}
        numbers: dict[str, Number] = {}
        flatten(output, "output", found, numbers)
        leaves = {
            name: leaf if leaf.is_cuda else upload(leaf)
            for name, leaf in found.items()
            if leaf.numel() and (leaf.is_cuda or name not in self._ignored)
        }
        for kind, dtype in PLAIN_TYPES.items():  # Each upload takes as long as dozens of numbers.
            alike = {name: x for name, x in numbers.items() if type(x) is kind and name not in self._ignored}
            if alike:
                joined = torch.tensor(list(alike.values()), dtype=dtype, device="cpu")
                leaves.update(zip(alike, joined.cuda(non_blocking=True).unbind(), strict=True))
        return leaves
