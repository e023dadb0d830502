"""What the elements of an input are. Each kind can fill a tensor of any sizes."""

import math
import weakref
from dataclasses import dataclass
from typing import Any, Protocol

import torch

Sizes = tuple[int, ...]
_HELD: "weakref.WeakValueDictionary[int, Held]" = weakref.WeakValueDictionary()


def _held(address: int) -> "Held":
    return _HELD[address]


class Held:
    """An object of the caller's. A fork has it already, so only its address is sent there."""

    def __init__(self, value: Any) -> None:
        self.value = value
        _HELD[id(self)] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _held, (id(self),)


class Data(Protocol):
    def make(self, sizes: Sizes, dtype: torch.dtype) -> torch.Tensor:
        """A new contiguous tensor on the CPU."""


def _generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


def _cycled(values: torch.Tensor, sizes: Sizes) -> torch.Tensor:
    count = math.prod(sizes)
    return values.flatten().repeat(-(-count // max(values.numel(), 1)))[:count].view(sizes)


@dataclass(frozen=True)
class Given:
    """An example's values, repeated along each dimension that has grown."""

    tensor: Held

    def make(self, sizes: Sizes, dtype: torch.dtype) -> torch.Tensor:
        values: torch.Tensor = self.tensor.value
        if values.shape != sizes:
            if values.numel() == 0:
                return torch.zeros(sizes, dtype=dtype)
            if values.dim() != len(sizes):
                values = _cycled(values, sizes)
            corner = tuple(slice(size) for size in sizes)
            values = values[corner]
            if values.shape != sizes:
                values = values.repeat([-(-new // max(old, 1)) for new, old in zip(sizes, values.shape, strict=True)])
                values = values[corner]
        return values.to(dtype, memory_format=torch.contiguous_format, copy=True)


@dataclass(frozen=True)
class Constant:
    value: int

    def make(self, sizes: Sizes, dtype: torch.dtype) -> torch.Tensor:
        return torch.full(sizes, self.value, dtype=dtype)


@dataclass(frozen=True)
class Normal:
    seed: int
    scale: float = 1.0

    def make(self, sizes: Sizes, dtype: torch.dtype) -> torch.Tensor:
        values = torch.randn(sizes, generator=_generator(self.seed), dtype=torch.float32)
        return values.mul_(self.scale).to(dtype)


@dataclass(frozen=True)
class Between:
    """Integers from `low` to `high`, both included."""

    low: int
    high: int
    seed: int
    distinct: bool = False

    def make(self, sizes: Sizes, dtype: torch.dtype) -> torch.Tensor:
        count = self.high - self.low + 1
        if self.distinct and count <= 1 << 20:
            return (_cycled(torch.randperm(count, generator=_generator(self.seed)), sizes) + self.low).to(dtype)
        return torch.randint(self.low, self.high + 1, sizes, generator=_generator(self.seed)).to(dtype)


@dataclass(frozen=True)
class Listed:
    """These values, over and over."""

    values: tuple[float, ...]

    def make(self, sizes: Sizes, dtype: torch.dtype) -> torch.Tensor:
        return _cycled(torch.tensor(self.values), sizes).to(dtype, copy=True)


EXTREME = Listed((math.nan, math.inf, -3e38, 0.0, 3e38, -math.inf, 0.5))
