"""Records the calls that a program makes, as a file for `fakecheck run --examples`."""

import collections
import contextlib
import fnmatch
import json
import os
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fakecheck.codec import SHORT_NAMES, Json, describe, encode
from fakecheck.inputs import extent_of

# A larger floating-point tensor is recorded without its values. Indices always keep theirs.
_MOST_FLOATS = 4096
_TORCHS_NAMESPACES = ("aten", "prim", "prims", "profiler")


class UnrecordableError(Exception):
    """An argument that the sample format can't hold."""


def _spec_of(tensor: torch.Tensor) -> Json:
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested or tensor.dtype not in SHORT_NAMES:
        raise UnrecordableError
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.is_meta:
        raise UnrecordableError
    spec = {key: value for key, value in describe(tensor).items() if key not in ("device", "offset")}
    extent = extent_of(spec)
    if extent <= _MOST_FLOATS or not (tensor.is_floating_point() or tensor.is_complex()):
        memory = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        memory.set_(tensor.untyped_storage(), tensor.storage_offset(), [extent], [1])
        spec["data"] = [encode(number) for number in memory.tolist()]
    return spec


def sample_of(name: str, args: Any, kwargs: dict[str, Any]) -> Json:
    tensors: list[Json] = []

    def argument(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [argument(item) for item in value]
        if isinstance(value, torch.Tensor):
            tensors.append(_spec_of(value))
            return {"t": len(tensors) - 1}
        if isinstance(value, torch.Generator):
            return None
        if torch.distributed.is_available() and isinstance(value, torch.distributed.ProcessGroup):
            return value.group_name  # a collective takes a group or its name
        if isinstance(encoded := encode(value), str) and not isinstance(value, str):
            raise UnrecordableError
        return encoded

    return {
        "op": name,
        "tensors": tensors,
        "args": argument(args),
        "kwargs": {key: argument(value) for key, value in kwargs.items()},
    }


def is_custom(name: str) -> bool:
    return name.partition("::")[0] not in _TORCHS_NAMESPACES


def _outline(sample: Json) -> str:
    return json.dumps({**sample, "tensors": [{**spec, "data": None} for spec in sample["tensors"]]}, sort_keys=True)


class _Recorder(TorchDispatchMode):
    def __init__(self, file: TextIO, ops: str | None, limit: int) -> None:
        super().__init__()
        self._file, self._ops, self._limit = file, ops, limit
        self._counts: collections.Counter[str] = collections.Counter()
        file.seek(0)
        text = file.read().removeprefix("\ufeff")
        try:
            self._seen = {_outline(json.loads(line)) for line in text.splitlines() if line.strip()}
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(
                f"{file.name} holds something other than samples, so it is not added to: {error}"
            ) from None
        if text and not text.endswith("\n"):
            file.write("\n")

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        keep = self.before(func, args, kwargs or {})
        result = func(*args, **(kwargs or {}))
        if keep:
            keep()  # only now, as a call that raises is no example
        return result

    def before_composite(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Callable[[], None] | None:
        is_composite = torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")
        return self.before(op, args, kwargs) if is_composite else None

    def before(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Callable[[], None] | None:
        name = op.name()
        is_wanted = fnmatch.fnmatchcase(name, self._ops) if self._ops else is_custom(name)
        if not is_wanted or self._counts[name] >= self._limit:
            return None
        try:
            sample = sample_of(name, args, kwargs)
        except UnrecordableError:
            return None

        def keep() -> None:
            if _outline(sample) not in self._seen:
                self._seen.add(_outline(sample))
                self._counts[name] += 1
                self._file.write(json.dumps(sample) + "\n")
                self._file.flush()

        return keep


@contextlib.contextmanager
def record(path: str | os.PathLike[str], ops: str | None = None, limit: int = 8) -> Iterator[None]:
    """Adds to `path` up to `limit` new calls of each overload made inside the block, backward ones too.

    `ops` is a glob such as "myops::*". Without it, every op is recorded but PyTorch's own.
    """
    from fakecheck.watching import watching  # slow, and the worker does without it

    with open(path, "a+", encoding="utf-8") as file:
        recorder = _Recorder(file, ops, limit)
        with watching(is_custom, recorder.before_composite), recorder:
            yield
