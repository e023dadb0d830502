"""Turns a fake answer that has symbols into numbers, so that it can be compared with the real one."""

from collections.abc import Iterator
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch

from fakecheck.codec import Json, Symbolic, encode
from fakecheck.search.call import Call


def _sizes_beside(fake: Json, real: Json) -> Iterator[tuple[Any, Any]]:
    for ours, theirs in zip(fake["outputs"], real.get("outputs", ()), strict=False):
        if isinstance(ours, dict) and isinstance(theirs, dict):
            yield from zip(ours.get("sizes", ()), theirs.get("sizes", ()), strict=False)
            yield ours.get("nnz"), theirs.get("nnz")
        else:
            yield ours, theirs


class Symbols:
    """Made before the call, as a guard renames the symbols that it settles."""

    def __init__(self, mode: Any, call: Call, symbolic_inputs: list[torch.Tensor]) -> None:
        self._env = mode.shape_env
        self.by_data = False
        self._values: dict[sympy.Symbol, sympy.Expr] = {}
        self._names: dict[sympy.Symbol, sympy.Symbol] = {}
        for (slot, spec), tensor in zip(call.tensors, symbolic_inputs, strict=False):
            name = call.name_of(slot)
            for dim in range(tensor.dim()):
                self._bind(tensor.shape[dim], spec.sizes[dim], f"{name}.shape[{dim}]")
            for dim in range(tensor.dim()):
                self._bind(tensor.stride(dim), spec.stride[dim], f"{name}.stride({dim})")
            self._bind(tensor.storage_offset(), spec.offset, f"{name}.storage_offset()")

    def _bind(self, number: Any, value: int, name: str) -> None:
        if isinstance(number, torch.SymInt) and number.node.expr.is_Symbol:
            self._values[number.node.expr] = sympy.Integer(value)
            self._names.setdefault(number.node.expr, sympy.Symbol(name))

    def pins(self) -> dict[str, int]:
        """0 and 1 are left out, which torch.compile specialises anyway."""
        equalities = [guard.expr.args for guard in self._env.guards if isinstance(guard.expr, sympy.Eq)]
        return {
            str(side.xreplace(self._names)): int(other)
            for left, right in equalities
            for side, other in ((left, right), (right, left))
            if other.is_Integer and other > 1
        }

    def evaluated(self, fake: Json, real: Json) -> Json:
        """A symbol that data decides takes the real answer's value. `outside` says if that is beyond its range."""
        values, outside = dict(self._values), []
        pairs = [(ours, theirs) for ours, theirs in _sizes_beside(fake, real) if isinstance(ours, Symbolic)]
        for ours, theirs in sorted(pairs, key=lambda pair: not pair[0].expr.is_Symbol):
            expr = ours.expr.xreplace(values)
            if ours.kind is not int or type(theirs) is not int or len(expr.free_symbols) != 1:
                continue
            (symbol,) = expr.free_symbols
            at_0, at_1 = (expr.xreplace({symbol: sympy.Integer(number)}) for number in (0, 1))
            if (expr - at_0 - (at_1 - at_0) * symbol).expand() == 0:
                values[symbol] = (theirs - at_0) // (at_1 - at_0)
                bounds = self._env.var_to_range[symbol]
                if values[symbol] not in bounds:
                    outside.append(f"a size is {values[symbol]}, but is declared from {bounds.lower} to {bounds.upper}")

        self.by_data = len(values) > len(self._values)

        def visit(ours: Any, theirs: Any) -> Any:
            if isinstance(ours, dict):
                beside = theirs if isinstance(theirs, dict) else {}
                return {key: visit(part, beside.get(key)) for key, part in ours.items()}
            if isinstance(ours, list):
                padded = [*theirs, *[None] * len(ours)] if isinstance(theirs, list) else [None] * len(ours)
                return [visit(part, other) for part, other in zip(ours, padded, strict=False)]
            if not isinstance(ours, Symbolic):
                return ours
            expr = ours.expr.xreplace(values)
            return (0 if theirs is None else theirs) if expr.free_symbols else encode(ours.kind(expr))

        answer: Json = visit(fake, real) if pairs or values else fake
        if self._values and "changed" not in real:  # a guard renames the symbols of an input that is left alone
            answer.pop("changed", None)
        return answer | ({"outside": outside[0]} if outside else {})
