"""Finds an output's dtype, and the call that makes it with the right strides."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from fakecheck.codec import DTYPES, Json
from fakecheck.search.call import dense_strides
from fakecheck.suggesting.branches import Candidate, Tree, tree_for
from fakecheck.suggesting.integers import expression_for
from fakecheck.suggesting.shapes import ShapeFinder
from fakecheck.suggesting.table import FAILED, Rows, positions, rows_where
from fakecheck.suggesting.vocabulary import Vocabulary

# In a layout's source these stand for the output's own, until the kernel is written.
SHAPE, DTYPE = "own_shape_", "own_dtype_"


def _until_all(candidates: Iterator[Candidate], rows: Rows) -> list[Candidate]:
    found = []
    for candidate in candidates:
        found.append(candidate)
        if not rows & ~candidate.right:
            break
    return found


def _dtype_sources(words: Vocabulary, seen: list[Any]) -> Iterator[str]:
    tensors, given = words.tensors[:5], words.named("ScalarType")
    own = [f"{tensor}.dtype" for tensor in tensors]
    yield from [*own, *given, *map(str, seen)]
    yield from (f"{name} or {dtype}" for name in given for dtype in (*own[:1], "torch.get_default_dtype()"))
    operands = tensors + words.named("number")
    yield from (f"torch.result_type({a}, {b})" for a, b in itertools.combinations(operands, 2))
    yield from (f"torch.result_type({number}, {number})" for number in words.named("number"))
    yield from (f"torch.promote_types({a}, {b})" for a, b in itertools.combinations(own + given, 2))
    for tensor in tensors[:2]:
        yield from (f"torch.result_type({tensor}, {number})" for number in ("1.0", "1"))
        yield from (f"{tensor}.dtype.to_real()", f"torch.result_type({tensor}, 1.0).to_real()")
        yield from (f"torch.promote_types({tensor}.dtype, torch.{name})" for name in ("float32", "complex64"))
    groups = [list(group) for count in (2, 3, 4) for group in itertools.combinations(operands, count)]
    groups = [group for group in groups if group[0] in tensors][:12] + [[f"*{name}"] for name in words.tensor_lists]
    for group, number in itertools.product(groups, ([], ["1.0"], ["1"])):
        yield f"promoted({', '.join(group + number)})"


def dtype_of(words: Vocabulary, infos: Sequence[Json | None], rows: Rows) -> Tree:
    wanted = [info and DTYPES[info["dtype"]] for info in infos]
    sources = _dtype_sources(words, [dtype for dtype in dict.fromkeys(wanted) if dtype])
    candidates = _until_all((Candidate(source, words.table.matching(source, wanted)) for source in sources), rows)
    groups: list[Callable[[], Any]] = [
        lambda: words.options + words.dtypes,
        lambda: words.forms,
        lambda: words.thresholds,
    ]
    return tree_for(candidates, groups, rows, words.table.usual)


def _has_strides(info: Json, strides: Sequence[int]) -> bool:
    sizes = info["sizes"]
    return 0 in sizes or all(size == 1 or a == b for size, a, b in zip(sizes, info["strides"], strides, strict=True))


class LayoutFinder:
    """With `like`, it may use `empty_like`, whose strides this only foresees."""

    def __init__(
        self, words: Vocabulary, infos: Sequence[Json | None], rows: Rows, deadline: float, *, like: bool
    ) -> None:
        self._words, self._table, self._infos, self._rows = words, words.table, infos, rows
        self._deadline, self._like = deadline, like
        self._table.define(SHAPE, [info and info["sizes"] for info in infos])
        self._table.define(DTYPE, [info and DTYPES[info["dtype"]] for info in infos])
        # Without tensors on other devices, a table can't tell their devices apart, so the first one's is taken.
        strided = [torch.strided] * len(infos)
        always = [tensor for tensor in words.tensors if not rows & ~self._table.matching(f"{tensor}.layout", strided)]
        devices = {info["device"] for info in infos if info}
        first = words.table.calls[0].tensors
        self._anchor = always[0] if always and (not first or devices == {first[0][1].device}) else None
        named = words.named("Device")
        self._device = f"{self._anchor}.device" if self._anchor else named[0] if named else f'"{min(devices)}"'
        if named and self._anchor:
            self._anchor, self._device = None, f"{named[0]} or {self._device}"

    def _in_order(self, order: str) -> Rows:
        def is_right(info: Json | None, dims: Any) -> bool:
            if not info or dims is FAILED or sorted(dims) != list(range(len(info["sizes"]))):
                return False
            return info["offset"] == 0 and _has_strides(info, dense_strides(info["sizes"], dims))

        return rows_where(map(is_right, self._infos, self._table.column(order)))

    def _permuted(self, order: str) -> Candidate:
        return Candidate(
            f"torch.empty_permuted({SHAPE}, {order}, dtype={DTYPE}, device={self._device})", self._in_order(order)
        )

    def _as_asked(self) -> Iterator[Candidate]:
        """In the format that an argument names."""
        for name in self._words.named("MemoryFormat"):
            options = f"dtype={DTYPE}, device={self._device}, memory_format={name}"
            sources = [f"torch.empty_like({tensor}, {options})" for tensor in self._words.tensors[:1]]
            for source in [f"torch.empty({SHAPE}, {options})", *sources]:
                made = self._table.column(source.replace(f"device={self._device}", "device='meta'"))
                is_right = (
                    info
                    and each is not FAILED
                    and list(each.shape) == info["sizes"]
                    and _has_strides(info, each.stride())
                    for info, each in zip(self._infos, made, strict=True)
                )
                yield Candidate(source, rows_where(is_right))

    def _dense(self) -> Iterator[Candidate]:
        rank, tensors = f"len({SHAPE})", self._words.tensors[:4]
        yield from self._as_asked()
        plain = f"torch.empty({SHAPE}, dtype={DTYPE}, device={self._device})"
        yield Candidate(
            f"{self._anchor}.new_empty({SHAPE}, dtype={DTYPE})" if self._anchor else plain,
            self._in_order(f"range({rank})"),
        )
        for tensor in tensors if self._like and self._anchor else ():
            same = self._table.matching(f"list({tensor}.shape)", self._table.column(SHAPE))
            like = self._in_order(f"stride_order({SHAPE}, {tensor})")
            yield Candidate(f"torch.empty_like({tensor}, dtype={DTYPE})", same & like)
        last = f"[0, *range(2, {rank}), 1]"
        for count, name in ((4, "channels_last"), (5, "channels_last_3d")):
            is_rank = self._table.matching(rank, [count] * len(self._infos))
            yield Candidate(
                plain.replace("device=", f"memory_format=torch.{name}, device="), self._in_order(last) & is_rank
            )
        yield self._permuted(last)
        yield from map(self._permuted, self._fixed_orders())
        yield self._permuted(f"[*range({rank} - 2), *range({rank})[-2:][::-1]]")
        yield self._permuted(f"range({rank})[::-1]")
        groups = [list(group) for count in (1, 2, 3) for group in itertools.permutations(tensors[:3], count)]
        groups += [tensors, *([f"*{name}"] for name in self._words.tensor_lists)]
        for tensor in tensors[:2]:
            groups += [[f"{tensor}.transpose(-1, -2)"], [f"{tensor}[..., 0]"], [f"{tensor}[0]"]]
        yield from (self._permuted(f"stride_order({SHAPE}, {', '.join(group)})") for group in groups if group)
        # A result of several steps: the first operand has been made dense by the time that it meets the others.
        for first, *others in (group for group in groups[:15] if len(group) > 1 and "*" not in group[0]):
            for dense in (f"torch.empty_like({first})", f"{first}.contiguous()"):
                yield self._permuted(f"stride_order({SHAPE}, {dense}, {', '.join(others)})")

    def _fixed_orders(self) -> list[str]:
        seen = {
            str(sorted(range(len(info["sizes"])), key=lambda dim: -info["strides"][dim])): None
            for info in self._infos
            if info and min(info["sizes"], default=0) > 1
        }
        return list(seen) if len(seen) <= 4 else []

    def _strided(self, rows: Rows, base: str | None) -> Iterator[Candidate]:
        """With an expression for each stride. `base` is the input that it is a view of."""
        infos = [info if rows >> row & 1 else None for row, info in enumerate(self._infos)]
        least = min(max((min(info["sizes"], default=0) for info in infos if info), default=0), 2)
        # The stride of a dimension of size 1 tells nothing.
        telling = [info if info and min(info["sizes"], default=2) >= least else None for info in infos]
        if not least:
            return
        words = self._words.with_strides_of(base, SHAPE)
        bases = [f"{base}.stride()"] if base else []
        strides = ShapeFinder(
            words, [tuple(info["strides"]) if info else None for info in telling], self._deadline, bases
        ).find()
        offsets = [info["offset"] if info else 0 for info in self._infos]
        offset = expression_for(words, offsets, rows_where(telling), thorough=True) if base else "0"
        right = rows_where(
            info and steps is not FAILED and len(steps) == len(info["sizes"]) and _has_strides(info, steps)
            for info, steps in zip(self._infos, self._table.column(strides.expression()), strict=True)
        )
        right &= self._table.matching(offset or "0", offsets) | rows_where(
            info and 0 in info["sizes"] for info in self._infos
        )
        arguments = f"{SHAPE}, {strides.expression()}"
        if base:
            yield Candidate(f"{base}.as_strided({arguments}, {offset or 0})", right & rows)
        else:
            yield Candidate(f"torch.empty_strided({arguments}, dtype={DTYPE}, device={self._device})", right & rows)

    def _views(self) -> Iterator[tuple[str, Rows, Rows]]:
        """Each input that the output may share memory with, where it does, and where it is that very tensor."""
        for tensor in self._words.named("Tensor"):
            shares, same = [], []
            for call, info in zip(self._table.calls, self._infos, strict=True):
                names = [call.name_of(slot) for slot, _ in call.tensors]
                shares.append(info and info["storage"] < len(names) and names[info["storage"]] == tensor)
                same.append(shares[-1] and info and "is" in info)
            if any(shares):
                yield tensor, rows_where(shares), rows_where(same)

    def find(self) -> Tree:
        candidates, fresh = [], self._rows
        for tensor, shares, same in self._views():
            fresh &= ~shares
            candidates += [Candidate(tensor, same)] * bool(same) + [*self._strided(shares & ~same, tensor)]
        dense = _until_all((each._replace(right=each.right & fresh) for each in self._dense()), fresh)
        candidates += dense
        left = fresh
        for each in dense:
            left &= ~each.right
        if len(positions(left & self._table.usual)) > 12:
            candidates += self._strided(left, None)
            candidates += self._strided(fresh, None)
        words = self._words
        groups: list[Callable[[], Any]] = [
            lambda: words.options + words.layouts,
            lambda: words.forms + words.dtypes,
            lambda: words.thresholds,
        ]
        return tree_for(candidates, groups, self._rows, self._table.usual)
