"""Finds out whether a composite kernel of aten, or its autograd formula, reads a value out of a tensor.

harness/torch/inner_ops.cpp does the same where the command has LibTorch.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fakecheck.codec import Json

_COUNTING = ("nonzero", "masked_select", "_coalesce", "_sparse_csr_sum", "_sparse_csr_prod", "_unique")
_CPU = torch._C.DispatchKey.CPU


def _reads(op: Any, args: tuple[Any, ...]) -> bool:
    """Whether the op hands its caller a value, or a count, that it read from a tensor."""
    name = op._schema.name.removeprefix("aten::")
    if name == "index":
        return any(index is not None and index.dtype in (torch.bool, torch.uint8) for index in args[1])
    if name == "_ctc_loss":
        return bool(op._schema.overload_name == "Tensor")
    return torch.Tag.data_dependent_output in op.tags or name in _COUNTING or name.startswith("_to_sparse")


class _Watch(TorchDispatchMode):
    def __init__(self, outermost: str) -> None:
        super().__init__()
        self._outermost = outermost
        self.saw_read = False

    def __torch_dispatch__(self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Json | None = None) -> Any:
        reads = _reads(op, args)
        self.saw_read |= reads and op.name() != self._outermost
        # What a kernel calls for itself changes nothing.
        special = any(
            isinstance(arg, torch.Tensor) and (arg.layout != torch.strided or arg.is_quantized) for arg in args
        )
        if reads or special or op.has_kernel_for_dispatch_key(_CPU):
            return op(*args, **(kwargs or {}))
        with self:
            return op.redispatch(torch._C.DispatchKeySet(_CPU), *args, **(kwargs or {}))


def reads_values(sample: Json, observe: Callable[[Json], list[Json]]) -> bool:
    """`observe` makes the real call."""
    if not sample["op"].startswith("aten::"):
        return False
    with _Watch(sample["op"]) as watch:
        observe(sample)
    return bool(watch.saw_read)
