"""Makes up the arguments of an op: first from their names and types, and then from what its errors say."""

import contextlib
import math
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from fakecheck.search.call import HELD_FORMATS, Call, Parameter, Slot, Spec
from fakecheck.search.changes import COMMON_WORDS, is_place, likely_dtypes, new_tensor
from fakecheck.search.data import Between, Constant, Data, Held, Listed, Normal, Sizes
from fakecheck.search.hints import Hints, message_in, numbers_in

_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.int64, torch.int32, torch.uint8, torch.int8, torch.bool)
_STRIDED = Held(torch.strided)
_SIZES = (1, 2, 3, 4, 8, 16, 32, 64, 128)
_LARGEST = 4096


class NoValidCallError(ValueError):
    pass


def first_guess(parameter: Parameter, rank: int, size: int, device: str) -> Any:
    if parameter.has_default or parameter.is_optional:
        return parameter.default
    name = parameter.name.lower()
    if parameter.kind == "int" and parameter.is_list and re.search("shape|size", name) and not parameter.length:
        return (size,) * rank
    is_size = re.search("size|channels|^[mnk]$|^height|^width", name)
    values = {
        "Tensor": new_tensor(likely_dtypes(name, torch.float32)[0], (size,) * rank, device),
        "int": 0 if re.fullmatch(r"dims?|axis|pad.*|.*zero_point", name) else size if is_size else 1,
        "float": 0.5,
        "number": 1,
        "bool": False,
        "str": "mean",
        "ScalarType": torch.float32,
        "Device": torch.device(device),
        "Layout": _STRIDED,
        "MemoryFormat": HELD_FORMATS[torch.contiguous_format],
    }
    if parameter.kind not in values or (parameter.kind == "str" and is_place(name)):
        raise NoValidCallError(f"no value can be made up for `{parameter.name}`, of type {parameter.kind}")
    return (values[parameter.kind],) * (parameter.length or 2) if parameter.is_list else values[parameter.kind]


class Guesser:
    """`read` is what the op's source names, and grows meanwhile."""

    def __init__(self, read: Hints, device: str, rng: random.Random) -> None:
        self._read, self._device, self._rng = read, device, rng

    def edited(self, call: Call, error: str) -> Call:
        """With one random change, most likely to an argument that the error names."""
        self._call, self._message, self._told = call, message_in(error), Hints.in_error(error)
        rng, positions = self._rng, range(len(call.values))
        if not positions:
            return call
        named = [n for n in positions if call.parameters[n].name in self._told.words]
        position = rng.choice(named if named and rng.random() < 0.7 else positions)
        if rng.random() < 0.3 and (exchanged := self._exchanged(position)):
            return exchanged
        parameter, value = call.parameters[position], call.values[position]
        if value is None or (parameter.is_optional and rng.random() < 0.2):
            with contextlib.suppress(NoValidCallError):
                required = parameter._replace(has_default=False, is_optional=False)
                given = first_guess(required, rng.randint(1, 2), self._number(), self._device)
                return call.changed({Slot(position): given if value is None else None})
            return call
        if parameter.is_list and value and rng.random() < 0.4:
            shapes = [spec.sizes for _, spec in call.tensors if parameter.kind == "int"]
            return call.changed({Slot(position): self._pick(shapes, [value[:1] * length for length in (1, 2, 3)])})
        if parameter.is_list and not value:
            return call.changed({Slot(position): (1,) * rng.randint(1, 3)}) if parameter.kind == "int" else call
        slot = Slot(position, rng.randrange(len(value)) if parameter.is_list else None)
        return self._with_tensor(slot) if isinstance(call[slot], Spec) else self._with_value(slot, parameter)

    def _pick(self, *pools: Any) -> Any:
        return self._rng.choice(list(self._rng.choice([pool for pool in pools if pool])))

    def _integers(self) -> list[Slot]:
        return [*self._call.dims(), *(slot for slot, leaf in self._call.leaves if type(leaf) is int)]

    def _number(self) -> int:
        present = [self._call[slot] for slot in self._integers()]
        pools = (self._told.numbers, self._told.numbers, self._read.numbers, present, _SIZES)
        return int(self._pick(*([each for each in pool if 0 < each <= _LARGEST] for pool in pools)))

    def _dtype(self) -> Any:
        present = [spec.dtype for _, spec in self._call.tensors]
        return self._pick(self._told.dtypes, self._told.dtypes, self._read.dtypes, present, _DTYPES)

    def _bracketed(self) -> list[Sizes]:
        """The shapes in the message. A word stands for the argument of that name, or else for any size of the call."""
        named = {self._call.name_of(slot): leaf for slot, leaf in self._call.leaves if type(leaf) is int and leaf > 0}
        sizes = [self._call[slot] for slot in self._call.dims()]

        def size(part: str) -> int:
            return int(part if part.isdigit() else named.get(part) or self._pick(sizes, [1]))

        found = (text.split(",") for text in re.findall(r"[\[(]((?:-?\w+, ?)+-?\w+|\d+)[\])]", self._message))
        return [tuple(size(part.strip()) for part in parts) for parts in found]

    def _exchanged(self, position: int) -> Call | None:
        """Reads the message as "expected this number, but got that one"."""
        call, rng = self._call, self._rng
        told = [each for each in (*numbers_in(self._message), *map(math.prod, self._bracketed())) if each > 0]
        old, new = (
            self._pick(told, told, [call[slot] for slot in self._integers()], [1]),
            self._pick(told, [self._number()]),
        )
        whole = [slot for slot, spec in call.tensors if old in (spec.numel, 2 * spec.numel)]
        if whole and rng.random() < 0.3:
            slot = rng.choice(whole)
            return call.changed({slot: call[slot].resized((max(new * call[slot].numel // old, 1),))})
        equal = [slot for slot in self._integers() if call[slot] == old]
        if not equal or new > _LARGEST:
            return None
        own = [slot for slot in equal if slot.argument == position] or equal
        one = rng.choice(own)
        groups = [[one], [one], own, equal, [slot for slot in equal if slot.dim == one.dim]]
        return call.changed(dict.fromkeys(rng.choice(groups), new))

    def _with_value(self, slot: Slot, parameter: Parameter) -> Call:
        if parameter.kind == "str" and is_place(parameter.name):
            return self._call
        compared = self._read.compared.get(parameter.name)
        makers = {
            "int": lambda: self._pick([self._number()], (0, 1, 1, 2, -1)),
            "float": lambda: self._pick((0.0, 0.5, 1.0, 2.0)),
            "number": lambda: self._pick((0, 1, 2, 0.5)),
            "bool": lambda: not self._call[slot],
            "str": lambda: self._pick(compared, self._told.words, self._read.words, COMMON_WORDS),
            "ScalarType": self._dtype,
        }
        return self._call.changed({slot: makers[parameter.kind]()}) if parameter.kind in makers else self._call

    def _with_tensor(self, slot: Slot) -> Call:
        call, rng = self._call, self._rng
        spec, other = call[slot], rng.choice(call.tensors)[1]
        if rng.random() < (0.6 if self._told.dtypes or "type" in self._message else 0.1):
            share, dtype = rng.choice((0, 0.5, 1)), self._dtype()
            alike = [each for each, its in call.tensors if its.dtype == spec.dtype and rng.random() < share]
            return call.changed({each: new_tensor(dtype, call[each].sizes, spec.device) for each in (slot, *alike)})
        if rng.random() < 0.1:
            rising = range(spec.numel or 1)[:_LARGEST]
            bounds = Listed(tuple(n * (other.sizes or (1,))[0] // max(spec.numel - 1, 1) for n in rising))
            choices: list[Data] = [Constant(0), Constant(1), Normal(2), Between(0, 1, 2), Listed(tuple(rising)), bounds]
            return call.changed({slot: replace(spec, data=rng.choice(choices))})
        return call.changed({slot: spec.resized(rng.choice(list(self._shapes(spec.sizes, other))))})

    def _shapes(self, sizes: Sizes, other: Spec) -> Iterator[Sizes]:
        rng, number = self._rng, self._number()
        rank = rng.choice([*(each for each in self._told.numbers if each <= 5), 0, 1, 1, 2, 2, 3, 4, 4])
        yield ((sizes[:1] or (2,)) * rank + sizes)[-rank:] if rank else ()
        yield rng.choice([other.sizes, other.sizes[::-1], other.sizes[:1], other.sizes[-1:], other.sizes[:-1]])
        yield rng.choice([(number,), (-(other.numel // -number),), (-(other.numel // -2), 1), (other.numel,)])
        if shapes := [shape for shape in self._bracketed() if min(shape) > 0 and len(shape) <= 5]:
            shape = rng.choice(shapes)
            yield rng.choice([shape, (*sizes[: -len(shape)], *shape)])
        if sizes:
            dim = rng.choice([-1, rng.randrange(len(sizes))]) % len(sizes)
            for size in (number, rng.choice([sizes[dim] * 2, sizes[dim] + 1, sizes[dim] // 2, sizes[dim] // number])):
                yield (*sizes[:dim], max(size, 1), *sizes[dim + 1 :])
