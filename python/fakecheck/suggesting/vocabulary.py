"""The expressions that a kernel is built from: an op's tensors, shapes, integers and conditions."""

import copy
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from fakecheck.search.call import Parameter
from fakecheck.search.repro import literal, variable_for
from fakecheck.search.ties import is_axis_name
from fakecheck.suggesting.table import FAILED, Rows, Table, rows_where

_ROUND_NUMBERS = (*(1 << power for power in range(18)), 0, 10, 50, 100, 200, 500, 1000, 10_000)


class Condition(NamedTuple):
    source: str
    opposite: str
    holds: Rows
    defined: Rows


class Vocabulary:
    """With `per_item`, the variable `i` is the position in a returned list."""

    def __init__(self, table: Table, parameters: tuple[Parameter, ...], numbers: list[int], *, per_item: bool) -> None:
        self.table, self.numbers, self._parameters, self._per_item = table, numbers, parameters, per_item
        self.tensor_lists = self.named("Tensor", is_list=True)
        items = ["i"] * per_item + ["0", "1", "-1"]
        self.tensors = self.named("Tensor") + [f"{name}[{item}]" for name in self.tensor_lists for item in items]
        self.tensors = [name for name in self.tensors if table.defined(f"{name}.shape")]
        self.flags = self.named("bool")
        self.axes = [name for name in self.named("int") if is_axis_name(name)]
        self.int_lists = self.named("int", is_list=True)
        # Sizes that data decides, once they are found.
        self.dynamic: list[str] = []

    def named(self, kind: str, *, is_list: bool = False) -> list[str]:
        return [variable_for(each) for each in self._parameters if (each.kind, each.is_list) == (kind, is_list)]

    def with_strides_of(self, tensor: str | None, shape: str) -> "Vocabulary":
        """For the strides of an output of `shape`, which may be a view of `tensor`."""
        words = copy.copy(self)
        dims = (*self.axes, 0, -1, 1, -2, 2)
        own = [f"{tensor}.storage_offset()", *(f"{tensor}.stride({dim})" for dim in dims)] if tensor else []
        words.integers = [*own, *(f"{shape}[{dim}]" for dim in (-1, -2, -3, 0, 1)), *self.integers]
        return words

    def _seen(self, source: str) -> list[Any]:
        return [value for value in dict.fromkeys(self.table.column(source)) if value is not FAILED]

    def _sizes(self, tensor: str) -> list[str]:
        ranks = self._seen(f"{tensor}.dim()")
        most = min(max(ranks, default=0), 5)
        dims = [*range(most)] if len(ranks) == 1 else [0, -1, 1, -2, 2, -3, 3][: 2 * most]
        return [f"{tensor}.shape[{dim}]" for dim in (*self.axes, *dims)]

    @functools.cached_property
    def sizes(self) -> list[str]:
        return [size for tensor in self.tensors for size in self._sizes(tensor)]

    @functools.cached_property
    def arguments(self) -> list[str]:
        found = self.named("int") + self.named("number") + ["i"] * self._per_item
        for name in self.int_lists:
            lengths = self._seen(f"len({name})")
            items = [*range(min(max(lengths, default=0), 6)), *[-1] * (len(lengths) > 1), *["i"] * self._per_item]
            found += [f"{name}[{item}]" for item in items]
        return found

    @functools.cached_property
    def integers(self) -> list[str]:
        """The plainest first."""
        found = [*self.sizes, *self.arguments, *(f"{tensor}.numel()" for tensor in self.tensors)]
        for name in self.tensor_lists:
            found.append(f"len({name})")
            found += [f"sum(t{size.removeprefix(name + '[0]')} for t in {name})" for size in self._sizes(f"{name}[0]")]
            found.append(f"sum(t.numel() for t in {name})")
        found += [f"{each}({name})" for name in self.int_lists for each in ("len", "sum", "math.prod")]
        found += [f"len({name})" for kind in ("float", "bool", "str") for name in self.named(kind, is_list=True)]
        found += [f"{tensor}.dim()" for tensor in self.tensors[:2]]
        for tensor in self.tensors[:2]:
            found += [f"math.prod({tensor}.shape[{part}])" for part in (":-1", "1:")] + [f"{tensor}.element_size()"]
        return found

    @functools.cached_property
    def rare_integers(self) -> list[str]:
        """These are taken only alone, or with a factor and a constant."""
        floats = self.named("float") + [f"{name}[{n}]" for name in self.named("float", is_list=True) for n in (0, 1, 2)]
        roundings = ("torch.sym_int", "math.ceil", "round")
        found = [
            f"{to}({size} {by} {scale})"
            for to in roundings
            for by in "*/"
            for size in self.sizes[:8]
            for scale in floats[:3]
        ]
        found += [f"next_power_of_2({size})" for size in self.sizes[:8]]
        for name in self.tensor_lists:
            sizes = [f"t{size.removeprefix(name + '[0]')}" for size in self._sizes(f"{name}[0]")]
            found += [
                f"functools.reduce(torch.sym_{pick}, [{size} for t in {name}])"
                for pick in ("max", "min")
                for size in sizes
            ]
        return found

    def _condition(self, source: str, opposite: str | None = None) -> Condition:
        holds = rows_where(value is not FAILED and value for value in self.table.column(source))
        if opposite is None:
            swaps = [
                (old, new) for old, new in ((" == ", " != "), (" is ", " is not "), (" > ", " <= ")) if old in source
            ]
            opposite = source.replace(*swaps[0]) if swaps else f"not {source}"
        return Condition(source, opposite, holds, self.table.defined(source))

    def _useful(self, conditions: Iterator[Condition]) -> list[Condition]:
        unique: dict[tuple[Rows, Rows], Condition] = {}
        for each in conditions:
            if each.holds not in (0, each.defined):
                unique.setdefault((min(each.holds, each.defined & ~each.holds), each.defined), each)
        return list(unique.values())

    @functools.cached_property
    def options(self) -> list[Condition]:
        """On what a caller chooses: flags, strings, and optional arguments."""
        sources = [*self.flags, *(f"{variable_for(each)} is None" for each in self._parameters if each.is_optional)]
        sources += [f"{name}[{item}]" for name in self.named("bool", is_list=True) for item in range(4)]
        for name in self.named("str") + self.named("MemoryFormat"):
            sources += [f"{name} == {value!r}".replace("'", '"') for value in self._seen(name) if value is not None]
        return self._useful(map(self._condition, sources))

    @functools.cached_property
    def forms(self) -> list[Condition]:
        """On ranks, lengths and emptiness."""
        counts = [f"{tensor}.dim()" for tensor in self.tensors] + [f"len({name})" for name in self.int_lists]
        sources = [f"{count} == {value}" for count in counts for value in sorted(self._seen(count))]
        sources += [f"{count} > {value}" for count in counts for value in sorted(self._seen(count))]
        sources += [f"{tensor}.numel() == 0" for tensor in self.tensors]
        return self._useful(map(self._condition, sources))

    @functools.cached_property
    def dtypes(self) -> list[Condition]:
        dtypes = [f"{tensor}.dtype" for tensor in self.tensors[:4]] + self.named("ScalarType")
        sources = [f"{dtype}.{kind}" for dtype in dtypes for kind in ("is_floating_point", "is_complex")]
        sources += [f"{dtype} == {literal(value)}" for dtype in dtypes for value in self._seen(dtype) if value]
        sources += [f"{a} == {b}" for a, b in itertools.combinations(dtypes, 2)]
        sources += [f"isinstance({name}, float)" for name in self.named("number")]
        halves = [f"{dtype} in (torch.float16, torch.bfloat16)" for dtype in dtypes]
        inexact = [f"({dtype}.is_floating_point or {dtype}.is_complex)" for dtype in dtypes]
        return self._useful(map(self._condition, sources + halves + inexact))

    @functools.cached_property
    def layouts(self) -> list[Condition]:
        formats = (torch.channels_last, torch.channels_last_3d)
        sources = [f"{tensor}.is_contiguous()" for tensor in self.tensors[:3]]
        for tensor in self.tensors[:3]:
            sources += [f"suggest_memory_format({tensor}) == torch.contiguous_format"]
            sources += [f"{tensor}.is_contiguous(memory_format={each})" for each in formats]
            sources += [f"{tensor}.stride(-1) == 1", f"{tensor}.transpose(-1, -2).is_contiguous()"]
        for name in self.tensor_lists:
            sources.append(f"all(suggest_memory_format(t) != torch.contiguous_format for t in {name})")
        return self._useful(map(self._condition, sources))

    @functools.cached_property
    def thresholds(self) -> list[Condition]:
        numbers = [*self.sizes, *self.arguments, *(f"{tensor}.numel()" for tensor in self.tensors)][:32]
        return self._useful(self._thresholds(numbers))

    def _thresholds(self, numbers: list[str]) -> Iterator[Condition]:
        by_value: dict[str, dict[float, Rows]] = {}
        for source in numbers + self.named("float"):
            for row, value in enumerate(self.table.column(source)):
                if type(value) in (int, float):
                    rows = by_value.setdefault(source, {})
                    rows[value] = rows.get(value, 0) | 1 << row

        def condition(source: str, test: str, opposite: str, holds: Any) -> Condition:
            rows = by_value[source]
            chosen = sum(each for value, each in rows.items() if holds(value))
            return Condition(f"{source} {test}", f"{source} {opposite}", chosen, sum(rows.values()))

        for limit, source in itertools.product(dict.fromkeys((*self.numbers, *_ROUND_NUMBERS)), by_value):
            yield condition(source, f"> {limit}", f"<= {limit}", lambda value, limit=limit: value > limit)
            yield condition(source, f">= {limit}", f"< {limit}", lambda value, limit=limit: value >= limit)
        for value, source in itertools.product((0, 1, -1, 2), by_value):
            yield condition(source, f"== {value}", f"!= {value}", lambda other, value=value: other == value)
        for step, source in itertools.product(dict.fromkeys((*self.numbers, 2, 4, 8, 16, 32, 64, 128)), by_value):
            yield condition(source, f"% {step} == 0", f"% {step} != 0", lambda value, step=step: value % step == 0)
        for a, b in itertools.permutations(numbers[:12], 2):
            yield from map(self._condition, (f"{a} > {b}", f"{a} == {b}"))
