"""The calls that a decomposition or a composite kernel makes, as samples of their own."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fakecheck.calls import find_op
from fakecheck.codec import Json, describe, encode, memory_of
from fakecheck.inputs import extent_of

_MOST_ZEROS = 4096


class InnerCalls(TorchDispatchMode):
    """Has `kernel` answer the sample's own op, and records each other call."""

    def __init__(self, sample: Json, device: str, kernel: Callable[..., Any] | None) -> None:
        super().__init__()
        self._sample, self._device, self._kernel = sample, device, kernel
        self._inputs: list[torch.Tensor] = []
        self.samples: list[Json] = []
        self.raising: Json | None = None

    @contextlib.contextmanager
    def watching(self, inputs: list[torch.Tensor]) -> Iterator[None]:
        self._inputs = inputs
        with self:
            yield

    def __torch_dispatch__(self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Json | None = None) -> Any:
        kwargs = kwargs or {}
        if self._kernel is not None and op is find_op(self._sample["op"]):
            kernel, self._kernel = self._kernel, None
            with self:
                return kernel(*args, **kwargs)
        if op.namespace == "prim":  # a question to a fake tensor, such as its device
            return op(*args, **kwargs)
        self.raising = self._sample_of(op, args, kwargs)
        returned = op(*args, **kwargs)
        if self.raising is not None and self.raising not in self.samples:
            self.samples.append(self.raising)
        self.raising = None
        return returned

    def _sample_of(self, op: Any, args: tuple[Any, ...], kwargs: Json) -> Json | None:
        """None if a sample can't hold its arguments."""
        tensors: list[torch.Tensor] = []

        def value_of(value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return [value_of(item) for item in value]
            if isinstance(value, torch.device):
                return None if value.type == "meta" else encode(value)
            if not isinstance(value, torch.Tensor):
                return encode(value)
            if not any(value is known for known in tensors):
                tensors.append(value)
            return {"t": next(index for index, known in enumerate(tensors) if value is known)}

        call = {"op": op.name(), "args": value_of(args), "kwargs": {key: value_of(kwargs[key]) for key in kwargs}}
        specs = [self._spec_of(tensor) for tensor in tensors]
        if None in specs:
            return None
        return {**call, "tensors": specs, "symbolic": self._sample.get("symbolic", False)}

    def _spec_of(self, tensor: torch.Tensor) -> Json | None:
        pairs = list(zip(self._inputs, self._sample["tensors"], strict=True))
        if tensor.layout != torch.strided or tensor.is_quantized:
            return next((spec for given, spec in pairs if given is tensor), None)
        spec = describe(tensor)
        if not all(isinstance(number, int) for number in (*spec["sizes"], *spec["strides"], spec["offset"])):
            return None
        if spec.pop("device") == "cpu" and self._device not in ("cpu", "meta"):
            spec["device"] = "cpu"
        for given, own in pairs:
            if "data" in own and own["dtype"] == spec["dtype"] and memory_of(given) is memory_of(tensor):
                return {**spec, "data": own["data"]}
        # Integers may be indices, and 0 is the likeliest to be in range.
        if spec["dtype"] in ("i32", "i64") and extent_of(spec) <= _MOST_ZEROS:
            spec["data"] = [0] * extent_of(spec)
        return spec
