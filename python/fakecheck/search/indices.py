"""Keeps integer tensors meaningful as sizes change: indices in range, and offsets that end at the total."""

import itertools
import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch

from fakecheck.search.call import Call, Slot, Spec
from fakecheck.search.data import Between, Listed

_OFFSETS = re.compile(r"cu_|offs|ptr|cum|start|splits|bound", re.IGNORECASE)
_LENGTHS = re.compile(r"len|size|count|split|per_|num", re.IGNORECASE)
_NO_MIN = (torch.uint16, torch.uint32, torch.uint64)


class Role(Protocol):
    def fill(self, call: Call, place: Slot, rng: random.Random) -> dict[Slot, Any]:
        """The tensor at `place` with data that suits the call's sizes, and any number that follows from it."""


@dataclass(frozen=True)
class Indices:
    """They stay within every size that they may be an index into."""

    low: int
    high: int
    bounds: tuple[tuple[Slot, int], ...]
    distinct: bool

    def widened(self, call: Call, place: Slot, takes: Callable[[Call], bool]) -> "Indices":
        """Without the bounds that the kernel lets them pass, if it checks them at all."""
        values = call[place].data.make((call[place].numel,), torch.int64)[:4096].tolist()

        def reaches(high: int) -> bool:
            data = Listed(tuple(high if value == self.high else value for value in values))
            return takes(call.changed({place: replace(call[place], data=data)}))

        highs = sorted({call[slot] - margin for slot, margin in self.bounds})
        if len(highs) < 2 or not reaches(highs[1]):
            return self
        passed = list(itertools.takewhile(reaches, [*highs[1:], highs[-1] + 1]))
        bounds = tuple((slot, margin) for slot, margin in self.bounds if call[slot] - margin >= passed[-1])
        return replace(self, bounds=bounds or self.bounds)

    def fill(self, call: Call, place: Slot, rng: random.Random) -> dict[Slot, Any]:
        high = min((call[slot] - margin for slot, margin in self.bounds), default=self.high)
        high = max(high, min(self.low, 0))
        data = Between(min(self.low, high), high, rng.randrange(1 << 20), self.distinct and rng.random() < 0.7)
        return {place: replace(call[place], data=data)}


@dataclass(frozen=True)
class Segments:
    """Cuts a size into unequal parts, and holds their `lengths`, `starts`, `ends` or `bounds`."""

    total: Slot
    holds: str
    longest: tuple[Slot, ...]

    def fill(self, call: Call, place: Slot, rng: random.Random) -> dict[Slot, Any]:
        total, count = max(call[self.total], 0), max(call[place].numel - (self.holds == "bounds"), 1)
        cuts = rng.sample(range(1, total), count - 1) if total >= count else rng.choices(range(total + 1), k=count - 1)
        bounds = [0, *sorted(cuts), total]
        lengths = [end - start for start, end in itertools.pairwise(bounds)]
        values = {"lengths": lengths, "starts": bounds[:-1], "ends": bounds[1:], "bounds": bounds}[self.holds]
        return {place: replace(call[place], data=Listed(tuple(values)))} | dict.fromkeys(self.longest, max(lengths))


def _is_named_after(name: str, other: str) -> bool:
    """As `cu_seqlens_k` is after `key`."""
    return any(len(word) <= 2 and other.startswith(word[:1]) for word in name.split("_") if word not in ("", "cu"))


def _segments(call: Call, place: Slot, values: list[int], sizes: list[Slot]) -> Segments | None:
    name = call.name_of(place)
    steps = [end - start for start, end in itertools.pairwise(values)]
    rises = all(step >= 0 for step in steps)
    leading = [slot for slot in sizes if slot.dim == 0 and call[slot] > values[-1]]
    readings = [
        ("bounds", values[-1], steps, rises and values[0] == 0 and (set(steps) != {1} or _OFFSETS.search(name))),
        ("ends", values[-1], [values[0], *steps], rises and values[0] > 0 and _OFFSETS.search(name)),
        ("lengths", sum(values), values, min(values) >= 0 and _LENGTHS.search(name)),
        ("starts", call[leading[0]] if leading else -1, steps, rises and values[0] == 0 and _OFFSETS.search(name)),
    ]
    for holds, total, lengths, fits in readings:
        totals = [slot for slot in sizes if call[slot] == total and "max" not in call.name_of(slot)]
        if fits and totals:
            best = min(totals, key=lambda slot: (slot.dim != 0, not _is_named_after(name, call.name_of(slot))))
            named = [slot for slot in sizes if slot.dim is None and "max" in call.name_of(slot)]
            longest = [slot for slot in named if lengths and call[slot] == max(lengths)]
            own = [slot for slot in longest if call.name_of(slot)[-2:] == name[-2:]]
            return Segments(best, holds, tuple(own or longest))
    return None


def _role_of(call: Call, place: Slot, spec: Spec) -> Role:
    values = spec.data.make(spec.sizes, spec.dtype).flatten()
    low, high = int(values.min()), min(int(values.max()), 1 << 62)
    if spec.dtype not in (torch.int32, torch.int64):
        return Indices(low, high, (), distinct=False)
    numbers = [slot for slot, leaf in call.leaves if type(leaf) is int]
    sizes = [slot for slot in call.dims() if slot.place != place] + numbers
    if len(spec.sizes) == 1 and (segments := _segments(call, place, values[:4096].tolist(), sizes)):
        return segments
    reach = max(high, -low - 1)
    is_length = bool(_LENGTHS.search(call.name_of(place)))
    bounds = tuple((slot, int(call[slot] > reach)) for slot in sizes if call[slot] > reach - is_length)
    return Indices(min(low, int(is_length)), high, bounds, distinct=len(values.unique()) == math.prod(spec.sizes))


class Roles:
    """What the integer tensors of a valid call seem to be."""

    def __init__(self, call: Call) -> None:
        integers = [(place, spec) for place, spec in call.tensors if not spec.is_float and spec.numel]
        self._roles = {place: _role_of(call, place, spec) for place, spec in integers if spec.dtype not in _NO_MIN}
        self.derived = {slot for role in self._roles.values() if isinstance(role, Segments) for slot in role.longest}

    def widen(self, call: Call, takes: Callable[[Call], bool]) -> None:
        """Only on the CPU: on a GPU, an index out of range spoils every later call."""
        for place, role in self._roles.items():
            if isinstance(role, Indices) and call[place].device == "cpu":
                self._roles[place] = role.widened(call, place, takes)

    def refill(self, call: Call, rng: random.Random) -> Call:
        changes: dict[Slot, Any] = {}
        for place, role in self._roles.items():
            for slot, value in role.fill(call, place, rng).items():
                changes[slot] = max(value, changes.get(slot, 0)) if isinstance(value, int) else value
        return call.changed(changes) if changes else call
