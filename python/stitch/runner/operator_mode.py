"""A context in which PyTorch's operators pass through Python."""

from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode


class OperatorMode(TorchDispatchMode):
    """`run` gets each operator that is neither a view nor made of others."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first operator imports all of torch.compile, which takes seconds.

    def run(self, name: str, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.namespace != "aten" or func.is_view:
            return func(*args, **kwargs)
        # In inference mode, operators such as `linear` arrive whole. They get the same names as elsewhere.
        with self:
            if (output := func.decompose(*args, **kwargs)) is not NotImplemented:
                return output
        return self.run(func.overloadpacket.__name__, func, args, kwargs)
