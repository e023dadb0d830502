"""Writes a fake kernel from the real kernel's answers to valid calls."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fakecheck.codec import Json
from fakecheck.search.call import Call
from fakecheck.search.data import Constant
from fakecheck.search.repro import literal, variable_for
from fakecheck.search.trial import Answer
from fakecheck.suggesting import idioms
from fakecheck.suggesting.branches import Candidate, Tree, tree_for
from fakecheck.suggesting.shapes import ShapeFinder
from fakecheck.suggesting.table import Table, rows_where, scope_of
from fakecheck.suggesting.tensors import DTYPE, SHAPE, LayoutFinder, dtype_of
from fakecheck.suggesting.vocabulary import Vocabulary

_WIDTH = 100
_NEW_SIZE = "torch.library.get_ctx().new_dynamic_size"
_IMPORTS = {
    r"\bfunctools\.": "import functools",
    r"\bmath\.": "import math",
    r"\btorch\.": "import torch",
    r"\bsuggest_memory_format\(": "from torch._prims_common import suggest_memory_format",
}


@dataclass(frozen=True)
class Draft:
    """It `fits` if it is right for every call that it was made from."""

    source: str
    fits: bool


def metadata_of(call: Call) -> Any:
    return call.mapped(lambda spec: replace(spec, data=Constant(0))).key


def _signature(call: Call) -> str:
    parts: list[str] = []
    for parameter in call.parameters:
        if parameter.is_keyword and "*" not in parts:
            parts.append("*")
        has_default = parameter.has_default or any("=" in part for part in parts if not parameter.is_keyword)
        parts.append(variable_for(parameter) + f"={literal(parameter.default)}" * has_default)
    return f"def fake({', '.join(parts)}):"


def _returns_of(answer: Answer) -> list[Any]:
    outputs = iter(answer.real["outputs"])
    return [next(outputs) if length is None else list(itertools.islice(outputs, length)) for length in answer.lengths]


class _Block:
    """The statements of one function."""

    def __init__(self, words: Vocabulary, taken: set[str], deadline: float, *, like: bool) -> None:
        self._words, self._taken, self._deadline, self._like = words, taken, deadline, like
        self._variables: dict[tuple[object, ...], str] = {}
        self.lines: list[str] = []
        self.fits = True

    def new_name(self, wanted: str) -> str:
        name = next(
            each for each in (wanted, f"out_{wanted}", *(f"{wanted}_{n}" for n in range(99))) if each not in self._taken
        )
        self._taken.add(name)
        return name

    def _assigned(self, tree: Tree, wanted: str, *, inline: bool) -> str:
        """An expression for the tree's value, after any statements that it needs."""
        if not tree.then and (inline or re.fullmatch(r"[\w.]+", tree.source)):
            return tree.source
        if tree.outline() not in self._variables:
            name = self._variables[tree.outline()] = self.new_name(wanted)
            line = f"{name} = {tree.expression()}"
            is_short = len(tree.leaves()) <= 2 and len(line) <= _WIDTH
            self.lines += [line] if is_short else tree.statements(lambda source: f"{name} = {source}")
        return self._variables[tree.outline()]

    def integer(self, values: Sequence[int | None], wanted: str) -> str:
        shapes = [None if value is None else (value,) for value in values]
        tree = ShapeFinder(self._words, shapes, self._deadline).find()
        self.fits &= tree.right == rows_where(shapes)
        unwrapped = tree.mapped(lambda source: source[1:-1] if re.fullmatch(r"\[[^*].*\]", source) else f"{source}[0]")
        return self._assigned(unwrapped, wanted, inline=True)

    def output(self, values: list[Any], suffix: str) -> str:
        """An expression for an output, whose value in each row is a tensor's observation, a number or None."""
        table = self._words.table
        present = rows_where(value is not None for value in values)
        if present == table.all:
            return self._present(values, suffix)
        if not present:
            return "None"
        candidates = [Candidate("True", present), Candidate("False", table.all & ~present)]
        groups: list[Callable[[], Any]] = [
            lambda: self._words.options,
            lambda: self._words.forms + self._words.thresholds,
        ]
        tree = tree_for(candidates, groups, table.all, table.usual)
        self.fits &= tree.right == table.all
        before, known, self.lines = self.lines, dict(self._variables), []
        name, value = self.new_name(f"result{suffix}"), self._present(values, suffix)
        condition = (
            tree.expression().removeprefix("True if ").removesuffix(" else False")
            if tree.leaves() == ["True", "False"]
            else tree.expression()
        )
        self.lines = [
            *before,
            f"{name} = None",
            f"if {condition}:",
            *(f"    {line}" for line in [*self.lines, f"{name} = {value}"]),
        ]
        self._variables = known
        return name

    def _present(self, values: list[Any], suffix: str) -> str:
        given = [value for value in values if value is not None]
        if all(isinstance(value, dict) and "strides" in value and "layout" not in value for value in given):
            return self._tensor(values, suffix)
        if all(type(value) is int for value in given):
            return self.integer(values, f"number{suffix}")
        is_constant = all(value == given[0] for value in given) and not isinstance(given[0], dict)
        self.fits &= is_constant
        return "None" if isinstance(given[0], dict) else literal(given[0])

    def _tensor(self, infos: list[Json | None], suffix: str) -> str:
        rows = rows_where(infos)
        shapes = [tuple(info["sizes"]) if info else None for info in infos]
        shape = ShapeFinder(self._words, shapes, self._deadline).find()
        dtype = dtype_of(self._words, infos, rows)
        layout = LayoutFinder(self._words, infos, rows, self._deadline, like=self._like).find()
        self.fits &= shape.right == dtype.right == layout.right == rows
        text = layout.expression()
        names = {
            stand_in: self._assigned(tree, wanted + suffix, inline=text.count(stand_in) == 1 and len(tree.source) < 45)
            for stand_in, tree, wanted in ((SHAPE, shape, "shape"), (DTYPE, dtype, "dtype"))
            if stand_in in text
        }

        def written(source: str) -> str:
            for stand_in, name in names.items():
                source = source.replace(stand_in, name)
            source = re.sub(r"^([\w\[\]-]+)(\.new_empty\(.*), dtype=\1\.dtype\)$", r"\1\2)", source)
            return re.sub(r"^(torch\.empty_like\(([\w\[\]-]+)), dtype=\2\.dtype\)$", r"\1)", source)

        output = layout.mapped(written)
        self._variables.pop(output.outline(), None)  # two outputs that are alike are still two tensors
        return self._assigned(output, f"out{suffix}", inline=not suffix)


class _Writer:
    def __init__(
        self,
        cases: list[tuple[Call, Answer]],
        is_usual: Callable[[Call], bool],
        numbers: list[int],
        deadline: float,
        like: bool,
    ) -> None:
        self._calls = [call for call, _ in cases]
        self._returns = [_returns_of(answer) for _, answer in cases]
        self._numbers, self._deadline, self._like = numbers, deadline, like
        self._usual = list(map(is_usual, self._calls))
        self._scopes = list(map(scope_of, self._calls))
        self._taken = {variable_for(parameter) for parameter in self._calls[0].parameters}

    def _words(self, rows: Sequence[tuple[int, int | None]]) -> Vocabulary:
        """Each row is a call's position, and the position in its returned list if that is what is being found."""
        numbers: dict[Any, int] = {}
        twins = [numbers.setdefault((metadata_of(self._calls[row]), item), len(numbers)) for row, item in rows]
        scopes = [self._scopes[row] | ({} if item is None else {"i": item}) for row, item in rows]
        table = Table(
            [self._calls[row] for row, _ in rows], scopes, twins, rows_where(self._usual[row] for row, _ in rows)
        )
        return Vocabulary(table, self._calls[0].parameters, self._numbers, per_item=rows[0][1] is not None)

    def _list(self, block: _Block, lists: list[list[Any]], suffix: str) -> str:
        lengths = [len(each) for each in lists]
        if len(set(lengths)) == 1 and lengths[0] <= 8:
            items = [block.output([each[n] for each in lists], f"{suffix}_{n}") for n in range(lengths[0])]
            return f"[{', '.join(items)}]"
        count = block.integer(lengths, f"count{suffix}")
        rows = [(row, n) for row, length in enumerate(lengths) for n in range(length) if n < 3 or n == length - 1]
        words = self._words(rows)
        inner = _Block(words, self._taken, self._deadline, like=self._like)
        item = inner.output([lists[row][n] for row, n in rows], "")
        lines = _with_dynamic_sizes([*inner.lines, f"return {item}"], words, inner)
        block.fits &= inner.fits
        if len(lines) == 1:
            return f"[{lines[0].removeprefix('return ')} for i in range({count})]"
        name = block.new_name(f"item{suffix}")
        block.lines += [f"def {name}(i):", *(f"    {line}" for line in lines), ""]
        return f"[{name}(i) for i in range({count})]"

    def draft(self) -> Draft:
        words = self._words([(row, None) for row in range(len(self._calls))])
        block = _Block(words, self._taken, self._deadline, like=self._like)
        results = []
        for position, first in enumerate(self._returns[0]):
            values = [returns[position] for returns in self._returns]
            suffix = str(position) * (len(self._returns[0]) > 1)
            results.append(
                self._list(block, values, suffix) if isinstance(first, list) else block.output(values, suffix)
            )
        lines = _with_dynamic_sizes([*block.lines, f"return {', '.join(results) or None}"], words, block)
        if lines[-1] == "return out":
            lines = [re.sub(r"^( *)out = ", r"\1return ", line) for line in lines[:-1]]
        body = "\n".join([_signature(self._calls[0]), *(f"    {line}".rstrip() for line in lines)])
        functions = "\n\n\n".join([*idioms.sources_for(body), body])
        imports = [line for sign, line in _IMPORTS.items() if re.search(sign, functions)]
        return Draft(
            "\n".join([*imports, "", ""] if imports else []) + "\n" * bool(imports) + functions + "\n", block.fits
        )


def _with_dynamic_sizes(lines: list[str], words: Vocabulary, block: _Block) -> list[str]:
    """Each is made once, and only on a path that returns it: torch.compile rejects one that is left over."""
    for stand_in in reversed(words.dynamic):
        uses = [line for line in lines if stand_in in line]
        if sum(line.count(stand_in) for line in uses) > 1:
            name = block.new_name("count")
            is_always_used = any(not line.startswith(" ") and " if " not in line for line in uses)
            made, used = (f"{_NEW_SIZE}()", name) if is_always_used else (f"functools.cache({_NEW_SIZE})", f"{name}()")
            lines = [f"{name} = {made}", *(line.replace(stand_in, used) for line in lines)]
        else:
            lines = [line.replace(stand_in, f"{_NEW_SIZE}()") for line in lines]
    return lines


def draft_of(
    cases: list[tuple[Call, Answer]],
    is_usual: Callable[[Call], bool],
    numbers: list[int],
    deadline: float,
    *,
    like: bool,
) -> Draft:
    """`numbers` are constants worth trying. The search for sizes is cut short at `deadline`."""
    return _Writer(cases, is_usual, numbers, deadline, like).draft()
