"""Valid calls as the rows of a table, whose columns are Python expressions over the arguments.

A set of rows is an int with a bit for each.
"""

import functools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch._prims_common import suggest_memory_format

from fakecheck.codec import Json
from fakecheck.search.call import Call, Spec
from fakecheck.search.repro import variable_for
from fakecheck.suggesting.idioms import IDIOMS

Rows = int
FAILED = object()


def _broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    result = torch.Size()
    for shape in shapes:
        result = torch._C._infer_size(result, torch.Size(shape))
    return tuple(result)


_GLOBALS: Json = {
    "torch": torch,
    "math": math,
    "functools": functools,
    "suggest_memory_format": suggest_memory_format,
    **IDIOMS,
}
# torch's own also take symbols, and are slow for that.
_GLOBALS |= {"_quick_sym_min": min, "_quick_sym_max": max, "_quick_sym_int": int}
_GLOBALS |= {"_quick_broadcast_shapes": _broadcast_shapes}


def rows_where(flags: Iterable[Any]) -> Rows:
    return int("".join("1" if flag else "0" for flag in flags)[::-1] or "0", 2)


def positions(rows: Rows) -> list[int]:
    return [position for position, bit in enumerate(bin(rows)[:1:-1]) if bit == "1"]


def scope_of(call: Call) -> Json:
    args, kwargs = call.arguments(lambda value: value.make_meta() if isinstance(value, Spec) else value)
    names = [variable_for(parameter) for parameter in call.parameters]
    return {**_GLOBALS, **dict(zip(names, [*args, *kwargs.values()], strict=True))}


class Table:
    """`twins` numbers the rows, alike for those that differ in data alone. `usual` ones are like the example."""

    def __init__(self, calls: list[Call], scopes: list[Json], twins: list[int], usual: Rows) -> None:
        self.calls, self.scopes, self.twins, self.usual = calls, scopes, twins, usual
        self.all: Rows = (1 << len(calls)) - 1
        self._columns: dict[str, list[Any]] = {}
        self._defined: dict[str, Rows] = {}

    def column(self, source: str) -> list[Any]:
        """FAILED where the expression raises."""
        if source not in self._columns:
            self._columns[source] = list(self._evaluated(source))
        return self._columns[source]

    def _evaluated(self, source: str) -> Iterator[Any]:
        code = compile(re.sub(r"torch\.(?=sym_|broadcast_shapes)", "_quick_", source), "<candidate>", "eval")
        for scope in self.scopes:
            try:
                yield eval(code, scope)
            except Exception:
                yield FAILED

    def defined(self, source: str) -> Rows:
        if source not in self._defined:
            self._defined[source] = rows_where(value is not FAILED for value in self.column(source))
        return self._defined[source]

    def matching(self, source: str, wanted: list[Any]) -> Rows:
        return rows_where(value == other for value, other in zip(self.column(source), wanted, strict=True))

    def define(self, name: str, values: list[Any]) -> None:
        """Gives a variable a value in each row."""
        for scope, value in zip(self.scopes, values, strict=True):
            scope[name] = value
        for cache in (self._columns, self._defined):
            for source in [source for source in cache if name in source]:
                del cache[source]

    def varies_with_data(self, values: list[Any], rows: Rows) -> bool:
        first: dict[int, Any] = {}
        return any(first.setdefault(self.twins[row], values[row]) != values[row] for row in positions(rows))
