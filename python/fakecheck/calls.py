"""Makes one call, and describes what it did."""

import functools
from typing import Any

import torch

from fakecheck.codec import Json, MalformedError, decode, describe, encode, memory_of

# samples/file_ops.cpp has the same list. The ops in `image` are torchvision's.
FILE_OPS = ("aten::from_file", "aten::save", "debugprims::load_tensor", "image::read_file", "image::write_file")


@functools.cache
def find_op(name: str) -> Any:
    namespace, _, rest = name.partition("::")
    base, _, overload = rest.partition(".")
    try:
        op = getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")
    except (AttributeError, RuntimeError):
        op = None
    if not isinstance(op, torch._ops.OpOverload):  # a name may lead to any attribute, such as torch.ops.load_library
        raise MalformedError(f"there is no op {name}")
    return op


@functools.cache
def op_to_call(name: str) -> Any:
    if name.partition(".")[0] in FILE_OPS or find_op(name)._schema.name in FILE_OPS:
        raise MalformedError(f"{name} opens a file, and no sample or program may touch the file system")
    return find_op(name)


@functools.cache
def _takes_device(op: Any) -> bool:
    return any(argument.name == "device" and argument.kwarg_only for argument in op._schema.arguments)


def flatten(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in flatten(item)] if isinstance(value, (list, tuple)) else [value]


def _redirected(value: Any, device: str) -> Any:
    return torch.device(device) if device == "meta" and isinstance(value, torch.device) else value


def run(call: Json, tensors: list[torch.Tensor], results: list[list[Any]], device: str) -> list[Any]:
    """The call's returns, with lists flattened. A factory goes to `device`; on meta, every device is meta."""
    op = op_to_call(call["op"])
    args = [_redirected(decode(value, tensors, results), device) for value in call.get("args", ())]
    kwargs = {
        name: _redirected(decode(value, tensors, results), device) for name, value in call.get("kwargs", {}).items()
    }
    if (
        device != "cpu"
        and _takes_device(op)
        and kwargs.get("device") is None
        and not any(isinstance(a, torch.Tensor) for a in flatten(args))
    ):
        kwargs["device"] = device
    try:
        returned = op(*args, **kwargs)
    except RuntimeError as error:
        if "Declaration: " in str(error) and "Position: " in str(error):
            raise MalformedError(str(error)) from None
        raise
    return flatten(returned) if op._schema.returns else []


def run_all(sample: Json, tensors: list[torch.Tensor], device: str) -> list[Any]:
    """The returns of all the sample's calls."""
    results: list[list[Any]] = []
    for call in (*sample.get("before", ()), sample, *sample.get("after", ())):
        results.append(run(call, tensors, results, device))
    return flatten(results)


def outputs_of(values: list[Any]) -> list[Any]:
    return [describe(value) if isinstance(value, torch.Tensor) else encode(value) for value in values]


def _first(items: list[Any], wanted: Any) -> int | None:
    return next((index for index, item in enumerate(items) if item is wanted), None)


class InputsBefore:
    """Remembers the inputs as they are before a call."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        self._tensors = tensors
        self._infos = [describe(tensor) for tensor in tensors]
        self._memories = [memory_of(tensor) for tensor in tensors]

    def observation_of(self, values: list[Any]) -> Json:
        outputs = outputs_of(values)
        memories = list(self._memories)
        for value, output in zip(values, outputs, strict=True):
            memories.append(memory_of(value) if isinstance(value, torch.Tensor) else None)
            if not isinstance(value, torch.Tensor):
                continue
            output["storage"] = len(memories) - 1 if memories[-1] is None else _first(memories, memories[-1])
            if (same := _first(self._tensors, value)) is not None:
                output["is"] = same
        return {"outputs": outputs, **self.changes()}

    def changes(self) -> Json:
        """An observation's `changed`, if any input's metadata has."""
        after = map(describe, self._tensors)
        changed = {str(index): now for index, now in enumerate(after) if now != self._infos[index]}
        return {"changed": changed} if changed else {}
