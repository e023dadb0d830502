"""Finds the public function from which an overload is reached."""

import contextlib
import functools
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fakecheck.calls import op_to_call
from fakecheck.codec import Json, decode
from fakecheck.inputs import make_inputs

_INDEXING = {
    "aten::index.Tensor": "torch.Tensor.__getitem__",
    "aten::slice.Tensor": "torch.Tensor.__getitem__",
    "aten::index_put_": "torch.Tensor.__setitem__",
}


class _Seen(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.ops: list[Any] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Json | None = None) -> Any:
        self.ops.append(op)
        return op(*args, **(kwargs or {}))


def _names_for(op: Any) -> list[str]:
    name = op._schema.name.removeprefix("aten::")
    if name.startswith("_") and not name.startswith(("__", "_foreach_")):
        return []
    module, _, rest = name.partition("_")
    nested = [f"torch.{module}.{rest}"] if module in ("linalg", "fft", "special") else []
    return [*nested, f"torch.{name}", f"torch.nn.functional.{name}", f"torch.Tensor.{name}"]


def _ops_called(function: Any, sample: Json, device: str, *, packs_out: bool) -> list[Any]:
    """Empty if the call raises."""
    tensors = make_inputs(sample["tensors"], lambda spec: spec.get("device", device))
    kwargs = {name: decode(value, tensors, []) for name, value in sample.get("kwargs", {}).items()}
    if packs_out:
        outs = [kwargs.pop(each.name) for each in op_to_call(sample["op"])._schema.arguments if each.is_out]
        kwargs["out"] = tuple(outs) if len(outs) > 1 else outs[0]
    with contextlib.suppress(Exception), _Seen() as seen:
        function(*decode(sample.get("args", []), tensors, []), **kwargs)
        return list(seen.ops)
    return []


def access_to(sample: Json, device: str) -> Json:
    """Its `access` and `function`, and whether that takes the `same_arguments`."""
    op = op_to_call(sample["op"])
    if op.namespace != "aten":
        return {"access": "public", "function": f"torch.ops.{op}", "same_arguments": False}
    if torch.Tag.generated in op.tags:
        return {"access": "generated", "function": "", "same_arguments": False}
    if op.name() in _INDEXING:
        return {"access": "public", "function": _INDEXING[op.name()], "same_arguments": False}
    # A mode sees only the parts of an implicit composite.
    own = [] if sample.get("before") else _ops_called(op, sample, device, packs_out=False)
    has_out = any(argument.is_out for argument in op._schema.arguments)
    for name in _names_for(op) if own else ():
        function = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split(".")[1:], torch)  # type: ignore[arg-type,return-value]
        for packs_out in (False, True) if has_out else (False,):
            called = _ops_called(function, sample, device, packs_out=packs_out)
            if op in called or called == own:
                return {"access": "public", "function": name, "same_arguments": not packs_out}
    return {"access": "internal", "function": "", "same_arguments": False}
