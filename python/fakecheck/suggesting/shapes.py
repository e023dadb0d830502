"""Finds the shape of an output: a pattern over the inputs' shapes, with an expression in each of its holes."""

import itertools
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from fakecheck.suggesting.branches import Candidate, Tree, tree_for
from fakecheck.suggesting.integers import expression_for
from fakecheck.suggesting.table import FAILED, Rows, positions, rows_where
from fakecheck.suggesting.vocabulary import Vocabulary

Shape = tuple[int, ...]
_HOLE = "..."
_MOST_CANDIDATES = 10
_FEWEST_ROWS = 6


class _Pattern(NamedTuple):
    """`source` has `...` for each hole, and so does its value."""

    source: str
    fits: Rows


def _fits(value: Any, shape: Shape | None) -> bool:
    if value is FAILED or value is None or shape is None or len(value) != len(shape):
        return False
    return all(part is ... or part == size for part, size in zip(value, shape, strict=True))


def _whole_shapes(words: Vocabulary) -> list[str]:
    shapes = [f"{tensor}.shape" for tensor in words.tensors]
    groups = [group for count in (2, 3, 4) for group in itertools.combinations(shapes[:5], count)]
    found = shapes + words.int_lists + [f"torch.broadcast_shapes({', '.join(group)})" for group in groups]
    found += [f"torch.broadcast_shapes(*(t.shape for t in {name}))" for name in words.tensor_lists]
    if len(plain := words.named("Tensor")) > 2:
        found.append(f"torch.broadcast_shapes(*(t.shape for t in ({', '.join(plain)}) if t is not None))")
    return found


def _windows(words: Vocabulary) -> list[str]:
    """The last sizes of a pooling or a convolution, if the arguments are named as theirs are."""

    def argument(pattern: str, default: str) -> str:
        names = words.int_lists + words.named("int") + words.flags
        return next((name for name in names if re.match(pattern, name)), default)

    kernel, stride = argument("k(ernel|$|_?size)|window", ""), argument("stride|step", "")
    if not words.tensors or not (kernel or stride):
        return []
    rest = f"{argument('pad', '0')}, {argument('dilat', '1')}, {argument('ceil', 'False')}"
    image = f"{words.tensors[0]}.shape"
    if kernel:
        return [f"windows({image}[-{count}:], {kernel}, {stride or kernel}, {rest})" for count in (3, 2, 1)]
    return [f"windows({image}[2:], {weight}.shape[2:], {stride}, {rest})" for weight in words.tensors[1:3]]


def _along_axes(words: Vocabulary, shape: str) -> Iterator[str]:
    lists = [name for name in words.int_lists if "dim" in name or "ax" in name or "perm" in name or "order" in name]
    for axis in words.axes:
        yield from (f"replaced({shape}, {axis}{new})" for new in ("", ", ..."))
        yield from (f"replaced({shape}, {axis}, *{tensor}.shape)" for tensor in words.tensors[1:3])
        yield from (f"inserted({shape}, {axis}, ...)", f"replaced({shape}, {axis}, ..., ...)")
        yield f"[*replaced({shape}, {axis}, ...), ...]"
    for dims, keepdim in itertools.product([*words.axes, *lists, "None"], [*words.flags, "True", "False"]):
        yield f"reduced({shape}, {dims}, {keepdim})"
    yield from (f"swapped({shape}, {a}, {b})" for a, b in itertools.combinations(words.axes, 2))
    yield from (f"[{shape}[d] for d in {dims}]" for dims in lists)
    for name in words.int_lists:
        yield from (f"padded({shape}, {name})", f"tiled({shape}, {name})", f"inferred({name}, math.prod({shape}))")
    yield f"{shape}[::-1]"


class ShapeFinder:
    """`shapes` has None in the rows that have no such output. `bases` are more lists that it may be made from."""

    def __init__(
        self, words: Vocabulary, shapes: Sequence[Shape | None], deadline: float, bases: Sequence[str] = ()
    ) -> None:
        self._words, self._table, self._shapes, self._deadline = words, words.table, list(shapes), deadline
        self._bases = list(bases)
        self._rows = rows_where(shape is not None for shape in shapes)
        self._solved: dict[tuple[Any, ...], str | None] = {}
        self._known: dict[str, _Pattern] = {}
        self._static = self._rows_without_data()

    def _rows_without_data(self) -> Rows:
        """Where data decides a size, the options under which it never does."""
        if not self._table.varies_with_data(self._shapes, self._rows):
            return self._rows
        sides = [self._rows & side for each in self._words.options for side in (each.holds, each.defined & ~each.holds)]
        static = 0
        for side in sides:
            twinned = side.bit_count() - len({self._table.twins[row] for row in positions(side)})
            if twinned >= 12 and not self._table.varies_with_data(self._shapes, side):
                static |= side
        return static

    def _pattern(self, source: str) -> _Pattern:
        if source not in self._known:
            fits = rows_where(map(_fits, self._table.column(source), self._shapes))
            self._known[source] = _Pattern(source, fits)
        return self._known[source]

    def _ends(self, rows: list[int]) -> Iterator[str]:
        """A start and an end that are parts of other shapes, with holes between them. The fewest holes first."""
        shapes = self._bases + [f"{tensor}.shape" for tensor in self._words.tensors[:5]]
        whole = list(dict.fromkeys(self._bases + _whole_shapes(self._words)))
        batches = [f"{a}[:-2], {b}[:-2]" for a, b in itertools.combinations(shapes[:3], 2)]
        starts = whole + [f"{shape}[:-{cut}]" for shape in shapes for cut in (1, 2, 3)]
        starts += [f"torch.broadcast_shapes({pair})" for pair in batches]
        starts += [f"{start}[:-1]" for start in whole if "broadcast" in start][:3]
        ends = whole + _windows(self._words) + [f"{shape}[{cut}:]" for shape in shapes for cut in (1, 2)]
        is_fixed_rank = len({len(self._shapes[row] or ()) for row in rows}) == 1

        def lengths(source: str, is_start: bool) -> list[int] | None:
            column = self._table.column(source) if source else [()] * len(self._shapes)
            for row in rows:
                part, shape = column[row], self._shapes[row] or ()
                if part is FAILED or part is None:
                    return None
                if tuple(part) != (shape[: len(part)] if is_start else shape[len(shape) - len(part) :]):
                    return None
            return [len(column[row]) for row in rows]

        heads = {
            source: each for source in ["", *starts] if (each := lengths(source, True)) and (any(each) or not source)
        }
        tails = {
            source: each for source in ["", *ends] if (each := lengths(source, False)) and (any(each) or not source)
        }
        found = []
        for (start, before), (end, after) in itertools.product(heads.items(), tails.items()):
            holes = {len(self._shapes[row] or ()) - a - b for row, a, b in zip(rows, before, after, strict=True)}
            if len(holes) == 1 and 0 <= (count := holes.pop()) <= 8:
                parts = [f"*{start}"] * bool(start) + [_HOLE] * count + [f"*{end}"] * bool(end)
                source = (start or end) if len(parts) == 1 and not count else f"[{', '.join(parts)}]"
                is_spelt_out = is_fixed_rank and not start and not end
                found.append((len(parts) > 1 and not is_spelt_out, len(parts), count, source))
        return (source for *_, source in sorted(found, key=lambda each: each[:3]))

    def _patterns(self, rows: Rows) -> Iterator[str]:
        chosen = positions(rows)
        ends = list(self._ends(chosen))
        yield from (source for source in ends if _HOLE not in source and not source.startswith("[*"))
        for shape in self._bases + [f"{tensor}.shape" for tensor in self._words.tensors[:3]]:
            yield from (source for source in _along_axes(self._words, shape) if not rows & ~self._pattern(source).fits)
        yield from ends[:6]

    def _filled(self, pattern: str, rows: Rows, thorough: bool) -> str | None:
        values, fits = self._table.column(pattern), self._pattern(pattern).fits
        holes = [
            [size for part, size in zip(values[row], shape or (), strict=True) if part is ...]
            if fits >> row & 1
            else []
            for row, shape in enumerate(self._shapes)
        ]
        source, with_holes = pattern, rows & rows_where(holes)
        for number in range(pattern.count(_HOLE)):
            target = [each[number] if each else 0 for each in holes]
            key = (tuple(target[row] for row in positions(with_holes)), with_holes, thorough)
            if key not in self._solved:
                self._solved[key] = self._size(target, with_holes, thorough) if with_holes else None
            if (size := self._solved[key]) is None:
                return None
            source = source.replace(_HOLE, size, 1)
        return source

    def _size(self, target: list[int], rows: Rows, thorough: bool) -> str | None:
        found = expression_for(self._words, target, rows, thorough=thorough)
        if found or rows & self._static or not self._table.varies_with_data(target, rows):
            return found
        name = f"dynamic_{len(self._words.dynamic)}_"
        self._table.define(name, target)
        self._words.dynamic.append(name)
        return name

    def _candidate(self, rows: Rows, thorough: bool) -> Candidate | None:
        for pattern in self._patterns(rows):
            if source := self._filled(pattern, rows, thorough):
                right = self._pattern(source).fits
                return Candidate(source, right & ~self._static if "dynamic_" in source else right)
        return None

    def _subsets(self, rows: Rows) -> Iterator[tuple[list[Rows], bool]]:
        """Rounds of ever smaller parts of `rows` that one expression may cover, and whether to search thoroughly."""
        words, table = self._words, self._table
        yield [rows & self._static, rows & ~self._static], True
        usual = rows & table.usual if (rows & table.usual).bit_count() >= _FEWEST_ROWS else rows
        sides = [usual & side for each in words.options + words.forms for side in (each.holds, ~each.holds)]
        cells: dict[tuple[Any, ...], Rows] = {}
        for row in positions(usual):
            key = tuple(each.holds >> row & 1 for each in words.options + words.forms)
            cells[key] = cells.get(key, 0) | 1 << row
        largest = sorted(cells.values(), key=int.bit_count, reverse=True)
        yield [usual], True
        kinds = [[spec.dtype for _, spec in call.tensors[:1]] for call in table.calls]
        yield [usual & rows_where(each == kinds[positions(usual)[0]] for each in kinds)], True
        yield sorted(sides, key=int.bit_count, reverse=True)[:24] + largest[:8], False
        yield largest[:3], True
        ordered = []
        for source in [*words.arguments, *words.sizes][:12]:
            column = table.column(source)
            known = sorted((row for row in positions(largest[0]) if type(column[row]) is int), key=column.__getitem__)
            for count in (len(known) * 3 // 4, len(known) // 3, _FEWEST_ROWS + 2):
                ordered += [sum(1 << row for row in part) for part in (known[:count], known[-count:])]
        others = [usual & side for each in words.dtypes[:8] for side in (each.holds, ~each.holds)]
        yield ordered + others, False
        by_size = sorted(positions(largest[0]), key=lambda row: table.calls[row].elements)
        yield [sum(1 << row for row in part) for part in (by_size[: len(by_size) // 2], by_size[-20:])], True

    def find(self) -> Tree:
        candidates: list[Candidate] = []
        left = self._rows
        while left and len(candidates) < _MOST_CANDIDATES and (found := self._next_candidates(left)):
            best = max(found, key=lambda each: (each.right & left).bit_count())
            candidates.append(best)
            left &= ~best.right
        words = self._words
        groups: list[Callable[[], Any]] = [
            lambda: words.options,
            lambda: words.forms + words.dtypes,
            lambda: words.thresholds,
        ]
        return tree_for(candidates or [self._nearest()], groups, self._rows, self._table.usual)

    def _next_candidates(self, left: Rows) -> list[Candidate]:
        for subsets, thorough in self._subsets(left):
            found: list[Candidate] = []
            for rows in dict.fromkeys(subsets):
                if time.monotonic() > self._deadline and left != self._rows:
                    return found
                is_enough = rows == left or rows.bit_count() >= min(_FEWEST_ROWS, left.bit_count() // 4 + 1)
                if rows and is_enough and all(rows & ~each.right for each in found):
                    found += filter(None, [self._candidate(rows, thorough and time.monotonic() < self._deadline)])
            if found := [each for each in found if each.right & left]:
                return found
        return []

    def _nearest(self) -> Candidate:
        first = next(shape for shape in self._shapes if shape is not None)
        patterns = map(self._pattern, [*_whole_shapes(self._words), str(list(first))])
        return Candidate(*max(patterns, key=lambda pattern: pattern.fits.bit_count()))
