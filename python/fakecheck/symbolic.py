"""FakeTensorMode with symbolic sizes, set up as torch.compile(dynamic=True) sets it up."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import LocalSource
from torch._subclasses import fake_tensor
from torch.fx.experimental import symbolic_shapes

from fakecheck.codec import Json, Symbolic, describe, encode
from fakecheck.inputs import make_inputs, strides_of
from fakecheck.subjects import WithoutData, is_of_kind

Values = dict[sympy.Symbol, sympy.Expr]


def _numbers_of(info: Json) -> list[Any]:
    """Of a sample's tensor or of an observation's."""
    return [*info["sizes"], *strides_of(info), info.get("offset", 0)]


def _at(number: Any, values: Values) -> Any:
    return number.expr.xreplace(values) if isinstance(number, Symbolic) else number


class SymbolicSubject(WithoutData):
    """Each dimension of a sample gets a symbol of its own. In a program, equal sizes share one.

    On `meta` the mode only makes the inputs. The call then reaches the Meta kernels as it does from the mode.
    """

    def __init__(self, device: str, mode_class: Any = fake_tensor.FakeTensorMode) -> None:
        super().__init__(device)
        self._mode_class = mode_class

    def _real(self, specs: list[Json]) -> list[torch.Tensor]:
        return make_inputs(specs, lambda _: "cpu") if self.device == "meta" else super()._real(specs)

    def observe(self, record: Json) -> list[Json]:
        self._env = symbolic_shapes.ShapeEnv(duck_shape="calls" in record)
        self._described: list[Json] = []
        self._unbacked: dict[int, torch.SymInt] = {}
        getattr(fake_tensor.FakeTensorMode, "cache", {}).clear()
        general = super().observe(record)
        values = self._bind(record["tensors"])
        answers = [self._evaluated(answer, values) for answer in general]
        if "calls" not in record and "outputs" in answers[0]:
            if broken := self._broken_assertion(values):
                return [{"error": f"a run-time assertion fails: {broken}"}]
            answers[0]["guards"] = [self._with_sources(guard.expr) + _place_of(guard) for guard in self._env.guards]
            answers[0]["resized"] = [self._resized(general[0], specs) for specs in record.get("resized", ())]
        return answers

    @contextlib.contextmanager
    def _inputs(self, record: Json) -> Iterator[list[torch.Tensor]]:
        mode = self._mode_class(allow_fallback_kernels=False, shape_env=self._env)
        fakes: list[torch.Tensor] = []
        for spec, real in zip(record["tensors"], self._real(record["tensors"]), strict=True):
            # Given a source, the conversion would read the value of a 0-dim tensor.
            static = not spec["sizes"] or "parts" in spec or not record.get("symbolic")
            source = None if static else LocalSource(f"t{len(fakes)}")
            fakes.append(mode.from_tensor(real, static_shapes=static, source=source))
            if unbacked := spec.get("unbacked"):
                sizes = [self._symbol_for(size) if d in unbacked else size for d, size in enumerate(spec["sizes"])]
                with mode, enable_python_dispatcher():
                    fakes[-1] = fakes[-1].new_empty(sizes)
        with fake_tensor.in_kernel_invocation_manager(mode) if self.device == "meta" else mode:
            self._described = [describe(fake) for fake in fakes]
            with enable_python_dispatcher():
                yield fakes

    def _symbol_for(self, size: int) -> torch.SymInt:
        if size not in self._unbacked:
            with self._env.ignore_fresh_unbacked_symbols():
                self._unbacked[size] = self._env.create_unbacked_symint()
            symbolic_shapes._constrain_range_for_size(self._unbacked[size])
        return self._unbacked[size]

    def _broken_assertion(self, values: Values) -> str | None:
        """A check on an unbacked size of the inputs that was put off, and that the real size fails."""
        if not self._unbacked:
            return None
        checks = (check.expr for checks in self._env.deferred_runtime_asserts.values() for check in checks)
        return next((str(check) for check in checks if check.xreplace(values) is sympy.false), None)

    def _refusal_in(self, error: Exception) -> str | None:
        if isinstance(error, symbolic_shapes.GuardOnDataDependentSymNode):
            return "data_dependent_output"
        # A C++ Meta kernel need not take symbols. A fake mode must then find another way.
        if self.device == "meta" and is_of_kind(error, "no-symbols"):
            return "unsupported"
        return super()._refusal_in(error)

    def _pairs(self, specs: list[Json]) -> Iterator[tuple[Any, int]]:
        """Each size, stride and offset of the fake inputs, with that of `specs`."""
        for info, spec in zip(self._described, specs, strict=False):
            if "parts" not in spec:
                yield from zip(_numbers_of(info), _numbers_of(spec), strict=True)

    def _bind(self, specs: list[Json]) -> Values:
        return {
            number.expr: sympy.Integer(value)
            for number, value in self._pairs(specs)
            if isinstance(number, Symbolic) and number.expr.is_Symbol
        }

    def _admits(self, specs: list[Json], values: Values) -> bool:
        try:
            return (
                all(_at(number, values) == value for number, value in self._pairs(specs))
                and all(value in self._env.var_to_range[symbol] for symbol, value in values.items())
                and all(guard.expr.xreplace(values) is sympy.true for guard in self._env.guards)
            )
        except (ZeroDivisionError, AssertionError):  # torch's Mod asserts that its operands aren't negative
            return False

    def _resized(self, general: Json, specs: list[Json]) -> Json:
        values = self._bind(specs)
        return self._evaluated(general, values) if self._admits(specs, values) else {"refused": "guard"}

    def _evaluated(self, general: Json, values: Values) -> Json:
        """With numbers for all but the expressions that rest on data, whose ranges it adds."""
        ranges: Json = {}

        def visit(item: Any) -> Any:
            if isinstance(item, dict):
                return {key: visit(part) for key, part in item.items()}
            if isinstance(item, list):
                return [visit(part) for part in item]
            if not isinstance(item, Symbolic):
                return item
            expr = _at(item, values)
            if not expr.free_symbols:
                return encode(item.kind(expr))
            if item.kind is int:
                bounds = self._env.bound_sympy(expr)
                ranges[item] = [_bound(bounds.lower), _bound(bounds.upper)]
            return item

        answer: Json = visit(general)
        # A guard renames the symbols of an input that the call leaves alone.
        changed = {
            key: now for key, now in answer.pop("changed", {}).items() if now != visit(self._described[int(key)])
        }
        return answer | {key: part for key, part in (("changed", changed), ("ranges", ranges)) if part}

    def _with_sources(self, expr: sympy.Expr) -> str:
        names: dict[str, str] = {}
        for position, info in enumerate(self._described):
            dims = range(len(info["sizes"]))
            labels = [*(f"size({d})" for d in dims), *(f"stride({d})" for d in dims), "storage_offset()"]
            for label, number in zip(labels, _numbers_of(info), strict=False):
                if isinstance(number, Symbolic):
                    names.setdefault(str(number), f"t{position}.{label}")
        return re.sub(r"\bs\d+\b", lambda symbol: names.get(symbol[0], symbol[0]), str(expr))


def _place_of(guard: Any) -> str:
    """Where a guard that pins a size was made."""
    pins = isinstance(guard.expr, sympy.Eq) and guard.expr.lhs.is_Symbol and guard.expr.rhs.is_Integer
    place = re.search(r"\S+\.py:\d+", str(getattr(guard, "sloc", ""))) if pins else None
    return f" at {place[0].lstrip('(')}" if place and "fakecheck/" not in place[0] else ""


def _bound(number: sympy.Expr) -> int | None:
    return int(number) if isinstance(number, sympy.Integer) and abs(number) < 2**63 else None
