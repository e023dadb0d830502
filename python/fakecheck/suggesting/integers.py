"""Finds a short expression for an integer, such as a size of an output, from its value in each row."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import torch

from fakecheck.suggesting.linear import floored_sums, grouped, sum_of
from fakecheck.suggesting.table import Rows, positions
from fakecheck.suggesting.vocabulary import Vocabulary

Tensor = torch.Tensor
_ROWS = 48
_QUICK_ROWS = 8
_MOST_ATOMS = 28
_CONSTANTS = (1, 2, 0, 3, 4, 8, 16, 32, 64, 128, 256)
_INVALID = 1 << 40


def _floor_div(a: Tensor, b: Tensor) -> Tensor:
    return torch.where(b > 0, torch.div(a, b.clamp(min=1), rounding_mode="floor"), _INVALID)


def _ceil_text(a: str, b: str) -> str:
    return f"({a} + {int(b) - 1}) // {b}" if b.isdigit() else f"({a} + {grouped(b)} - 1) // {grouped(b)}"


_OPERATIONS: list[tuple[Callable[[Tensor, Tensor], Tensor], Callable[[str, str], str]]] = [
    (torch.add, lambda a, b: f"{a} + {b}"),
    (torch.sub, lambda a, b: f"{a} - {grouped(b)}"),
    (torch.mul, lambda a, b: f"{grouped(a, '+-')} * {grouped(b)}"),
    (_floor_div, lambda a, b: f"{grouped(a, '+-')} // {grouped(b)}"),
    (lambda a, b: _floor_div(a + b - 1, b), _ceil_text),
    (lambda a, b: _floor_div(a + b - 1, b) * b, lambda a, b: f"{_ceil_text(a, b)} * {grouped(b)}"),
    (torch.minimum, lambda a, b: f"torch.sym_min({a}, {b})"),
    (torch.maximum, lambda a, b: f"torch.sym_max({a}, {b})"),
    (lambda a, b: a - _floor_div(a, b) * b, lambda a, b: f"{grouped(a, '+-')} % {grouped(b)}"),
]


def _tensor(values: object) -> Tensor:
    return torch.tensor(values, dtype=torch.int64, device="cpu")


def _affine(source: str, values: list[int], wanted: list[int]) -> str | None:
    """`source` times a fraction, plus a constant, if that is what is wanted."""
    other = next((n for n, value in enumerate(values) if value != values[0]), None)
    if other is None:
        return None
    slope = Fraction(wanted[other] - wanted[0], values[other] - values[0])
    times, over = slope.numerator, slope.denominator
    constant = wanted[0] * over - times * values[0]
    if (
        over > 8
        or abs(times) > 4096
        or any(times * a + constant != b * over for a, b in zip(values, wanted, strict=True))
    ):
        return None
    text = sum_of([(times, source)], constant)
    return text if over == 1 else f"{grouped(text, '+-')} // {over}"


def _proportional(values: Tensor, wanted: Tensor) -> list[int]:
    """The rows of `values` that are on a line with `wanted`, those that are equal to it first."""
    moved, goal = values - values[:, :1], wanted - wanted[0]
    pivot = int(goal.abs().argmax())
    on_line = (moved * goal[pivot] == goal * moved[:, pivot : pivot + 1]).all(1) & (moved[:, pivot] != 0)
    found: list[int] = on_line.nonzero().flatten().tolist()[:200]
    return sorted(
        found, key=lambda row: (not torch.equal(values[row], wanted), bool(moved[row, pivot] * goal[pivot] < 0))
    )


class _Search:
    def __init__(self, words: Vocabulary, target: list[int], rows: Rows) -> None:
        self._table, self._words, self._target, self._rows = words.table, words, target, rows
        self._all = positions(rows)
        # Rows with different answers come first, as they rule out the most.
        firsts = list({target[row]: row for row in self._all}.values())
        spread = firsts[:: max(len(firsts) // _QUICK_ROWS, 1)] + firsts[: _ROWS // 2]
        self._some = list(dict.fromkeys(spread + self._all[:: max(len(self._all) // _ROWS, 1)]))[:_ROWS]
        self._wanted = [target[row] for row in self._some]
        self.distinct = len(firsts)
        self._leaves: list[str] = []
        self._numbers: list[int] = []
        self._count = 0
        self._atoms = self._usable(words.dynamic + words.integers)

    def _usable(self, sources: list[str]) -> dict[str, list[int]]:
        unique: dict[tuple[int, ...], str] = {}
        for source in sources:
            column = self._table.column(source)
            values = tuple(column[row] for row in self._all)
            if all(type(value) is int and abs(value) < 1 << 31 for value in values):
                unique.setdefault(values, source)
        return {source: self._table.column(source) for source in unique.values()}

    def _is_right(self, source: str | None) -> bool:
        return source is not None and not self._rows & ~self._table.matching(source, self._target)

    def first_right(self, sources: Iterator[str | None]) -> str | None:
        return next(filter(self._is_right, (source for source, _ in zip(sources, range(300), strict=False))), None)

    def plain(self) -> Iterator[str | None]:
        wanted = [self._target[row] for row in self._all]
        atoms = {source: [column[row] for row in self._all] for source, column in self._atoms.items()}
        same = [source for source, values in atoms.items() if values == wanted]
        if self.distinct == 1:
            # A size that the op fixes is still better named, but a rank or a length that happens to be equal is not.
            yield from (source for source in same if wanted[0] > 1 and source in self._words.sizes)
            yield str(wanted[0])
        yield from same
        if self.distinct > 2:
            yield from (text for source, values in atoms.items() if (text := _affine(source, values, wanted)))
            for source, column in self._usable(self._words.rare_integers).items():
                if text := _affine(source, [column[row] for row in self._all], wanted):
                    yield text

    def pairs(self) -> Iterator[str | None]:
        wanted = [self._target[row] for row in self._all]
        atoms = [source for source in self._atoms if source not in self._words.dynamic][:_MOST_ATOMS]
        atoms = [source for source in atoms if len({self._atoms[source][row] for row in self._all}) > 1]
        guesses = (math.gcd(*wanted), max(wanted), min(wanted))
        constants = list(dict.fromkeys((*_CONSTANTS, *self._words.numbers[:10], *guesses)))
        self._leaves = atoms + [str(each) for each in constants]
        columns = [[self._atoms[source][row] for row in self._some] for source in atoms]
        self._leaf_values = _tensor(columns + [[each] * len(self._some) for each in constants])
        left, right = self._leaf_values[:, None], self._leaf_values[None]
        values = torch.cat([self._leaf_values, *(apply(left, right).flatten(0, 1) for apply, _ in _OPERATIONS)])
        weights = _tensor([pow(31, 7 + n, 1 << 61) for n in range(len(self._some))])
        keep = ((values.abs() < _INVALID // 2).all(1) & (values != values[:, :1]).any(1)).nonzero().flatten()
        hashes = (values[keep] * weights).sum(1).tolist()
        self._numbers = sorted(dict(zip(reversed(hashes), reversed(keep.tolist()), strict=True)).values())
        self._values = values[self._numbers]
        self._count = len(self._leaves)
        yield from self._fitted(self._values, self._text, self._wanted)

    def _text(self, position: int) -> str:
        number = self._numbers[position]
        if number < self._count:
            return self._leaves[number]
        operation, pair = divmod(number - self._count, self._count**2)
        return _OPERATIONS[operation][1](self._leaves[pair // self._count], self._leaves[pair % self._count])

    def _fitted(self, values: Tensor, text: Callable[[int], str], wanted: list[int]) -> Iterator[str]:
        for row in _proportional(values, _tensor(wanted)) if len(set(wanted)) > 1 else ():
            is_equal = values[row].tolist() == wanted
            if (is_equal or self.distinct > 3) and (fitted := _affine(text(row), values[row].tolist(), wanted)):
                yield fitted

    def sums(self) -> Iterator[str | None]:
        atoms = [source for source in self._atoms if source not in self._words.dynamic][:_MOST_ATOMS]
        rows = self._all[:: max(len(self._all) // 300, 1)]
        columns = {source: [self._atoms[source][row] for row in rows] for source in atoms}
        divisors = [source for source in self._words.arguments if source in columns and min(columns[source]) > 0]
        constants = list(dict.fromkeys((2, 4, 8, *self._words.numbers[:4])))
        yield from floored_sums([self._target[row] for row in rows], columns, ["1", *divisors, *map(str, constants)])

    def products(self) -> Iterator[str | None]:
        wanted = _tensor(self._wanted)
        divides = (self._values > 0).all(1) & (wanted % self._values.clamp(min=1) == 0).all(1)
        for row in divides.nonzero().flatten().tolist()[:24]:
            for other in self._fitted(self._values, self._text, (wanted // self._values[row]).tolist()):
                yield f"{grouped(self._text(row), '+-')} * {grouped(other)}"

    def triples(self) -> Iterator[str | None]:
        quick, wanted = self._values[:, :_QUICK_ROWS].contiguous(), _tensor(self._wanted[:_QUICK_ROWS])
        found: list[str] = []
        for number, (apply, text) in enumerate(_OPERATIONS[:-1]):
            for leaf, values in zip(self._leaves, self._leaf_values, strict=True):
                if number < 3 and leaf.isdigit():
                    continue  # the line through the values covers these
                near = _proportional(apply(quick, values[:_QUICK_ROWS]), wanted)
                if near:
                    full = apply(self._values[near], values)
                    found += self._fitted(full, lambda row: text(self._text(near[row]), leaf), self._wanted)  # noqa: B023
        yield from sorted(found, key=lambda source: (source.count(" "), len(source)))


def expression_for(words: Vocabulary, target: list[int], rows: Rows, *, thorough: bool) -> str | None:
    """One that is right in all `rows`. The longer it may be, the more different values it must explain."""
    search = _Search(words, target, rows)
    count = rows.bit_count()
    steps = [
        (search.plain, True),
        (search.pairs, search.distinct > 1 and count >= 6),
        (search.products, search.distinct > 3 and count >= 12),
        (search.sums, thorough and search.distinct > 3 and count >= 16),
        (search.triples, thorough and search.distinct > 2 and count >= 16),
    ]
    is_data = words.table.varies_with_data(target, rows)
    return next(
        (found for step, is_fit in steps[: 1 if is_data else None] if is_fit and (found := search.first_right(step()))),
        None,
    )
