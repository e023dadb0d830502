"""Changes to a call other than of its sizes: optional arguments, flags, strings, dtypes, ranks and lists."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from fakecheck.search.call import HELD_FORMATS, Call, Parameter, Slot, Spec
from fakecheck.search.data import Between, Constant, Data, Normal
from fakecheck.search.hints import Hints
from fakecheck.search.prober import Prober
from fakecheck.search.ties import is_axis

COMMON_WORDS = (
    "none", "mean", "sum", "max", "min", "prod", "amax", "amin", "tanh", "same", "valid", "left", "right",
    "floor", "trunc", "nearest", "bilinear", "constant", "reflect", "zeros", "relu", "gelu", "silu",
)  # fmt: skip
_SIZELESS = ("ScalarType", "MemoryFormat")
_INDEX_NAME = re.compile(r"ind(ex|ices)|idx|ids|pos|len|offs|table|ptr|label|target|argmax|mapping", re.IGNORECASE)
_PLACE_NAME = re.compile(r"path|file|folder|(^|_)(dir|url|uri|host|address)(_|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Change:
    """`apply` may raise LookupError for a call that lacks what it changes.

    One that `retie`s may tie the sizes differently. Of those with the same `rival`, a few that are valid are enough.
    """

    apply: Callable[[Call], Call]
    retie: bool = False
    rival: str | None = None


def _set(slot: Slot, value: Any, **options: Any) -> Change:
    def apply(call: Call) -> Call:
        if slot.item is not None and slot.item >= len(call.values[slot.argument] or ()):
            raise LookupError
        return call.changed({slot: value})

    return Change(apply, **options)


def _on_tensors(places: Sequence[Slot], change: Callable[[Spec], Spec], **options: Any) -> Change:
    arguments = {place.argument for place in places}

    def apply(call: Call) -> Call:
        return call.changed({slot: change(spec) for slot, spec in call.tensors if slot.argument in arguments})

    return Change(apply, **options)


def new_tensor(dtype: torch.dtype, sizes: tuple[int, ...], device: str) -> Spec:
    """Zero is an index into anything. Bytes are seldom indices."""
    small: dict[torch.dtype, Data] = dict.fromkeys((torch.uint8, torch.int8), Between(0, 15, 1))
    small[torch.bool] = Between(0, 1, 1)
    return Spec(dtype, sizes, device, Normal(1) if dtype.is_floating_point else small.get(dtype, Constant(0)))


def likely_dtypes(name: str, main: torch.dtype) -> list[torch.dtype]:
    first = [torch.bool] if "mask" in name else [torch.int64, torch.int32] if _INDEX_NAME.search(name) else []
    return list(dict.fromkeys([*first, main, torch.float32, torch.int64, torch.bool]))


def _given_tensors(call: Call, positions: list[int]) -> Iterator[Change]:
    """Optional tensors, with sizes that the others have."""
    by_tensor = [[slot for slot in call.dims() if slot.place == place] for place, _ in call.tensors[:4]]
    dims = list({call[slot]: slot for own in by_tensor for slot in own}.values())
    shapes: list[Sequence[Slot | int]] = [own[-1:] for own in by_tensor if own]
    shapes += [*([dim] for dim in dims), *by_tensor, *itertools.permutations(dims[:5], 2)]
    shapes += [own[:end] for own in by_tensor for end in range(2, len(own))] + [[], [1]]
    first = call.tensors[0][1] if call.tensors else Spec(torch.float32, (), "cpu")

    def sizes_in(call: Call, shape: Sequence[Slot | int]) -> tuple[int, ...]:
        known = set(call.dims())
        if any(isinstance(part, Slot) and part not in known for part in shape):
            raise LookupError
        return tuple(part if isinstance(part, int) else call[part] for part in shape)

    def giving(dtype: torch.dtype, shape: Sequence[Slot | int]) -> Callable[[Call], Call]:
        def apply(call: Call) -> Call:
            follows = dtype == first.dtype and call.tensors
            spec = new_tensor(call.tensors[0][1].dtype if follows else dtype, sizes_in(call, shape), first.device)
            return call.changed({Slot(position): spec for position in positions})

        return apply

    for dtype in likely_dtypes(call.parameters[positions[0]].name, first.dtype):
        for shape in {sizes_in(call, shape): shape for shape in shapes}.values():
            yield Change(giving(dtype, shape), retie=True, rival=f"give {positions}")


def is_place(name: str, value: str | None = None) -> bool:
    """Whether a string seems to name a file or a host, so that a made-up one could do harm."""
    return bool(_PLACE_NAME.search(name) or re.search(r"/|\w\.[a-z]", value or ""))


def words_for(call: Call, slot: Slot, prober: Prober) -> list[str]:
    """A kernel that takes any string at all is given only those that its code has."""
    if is_place(call.parameters[slot.argument].name, call[slot]):
        return []
    compared = list(prober.hints.compared.get(call.parameters[slot.argument].name, ()))
    answer = prober(call.changed({slot: "?"}))
    if answer.is_valid:
        return list(dict.fromkeys([*compared, *list(prober.hints.words)[:8]]))
    named = list(Hints.in_error(answer.error).words)[:40]
    return list(dict.fromkeys([*compared, *named, *list(prober.hints.words)[:60], *COMMON_WORDS]))


def _values_for(call: Call, slot: Slot, prober: Prober, dtypes: list[torch.dtype]) -> Sequence[Any]:
    kind, old = call.parameters[slot.argument].kind, call[slot]
    rank = max((len(spec.sizes) for _, spec in call.tensors), default=0)
    if kind == "int" and is_axis(call.changed({slot: old or 0}), slot):
        return range(-rank - 1, rank + 1)
    if kind == "int":
        powers = [old * 2, old // 2, old * 4] if old and old >= 16 else []
        return [1, 2, 3, 0, -1, *powers, *(list(prober.hints.numbers)[:12] if slot.item is None else ())]
    others: dict[str, Sequence[Any]] = {
        "bool": (False, True),
        "float": (0.5, 2.0, 1.5, 0.3, 1.0, 0.0),
        "number": (2, 0.5, 0, 1, -1, 2.0, *[True] * (torch.bool in dtypes), *[1j] * (torch.complex64 in dtypes)),
        "ScalarType": dtypes,
        "MemoryFormat": list(HELD_FORMATS.values()),
    }
    return words_for(call, slot, prober) if kind == "str" else others.get(kind, ())


def _of_list(call: Call, position: int, parameter: Parameter) -> Iterator[Change]:
    items = call.values[position]
    rank = max((len(spec.sizes) for _, spec in call.tensors), default=0)
    if parameter.kind == "int" and is_axis(call.changed({Slot(position): 0}), Slot(position)):
        lists = [(), *((dim,) for dim in range(-rank, rank)), *itertools.combinations(range(-1, min(rank, 4)), 2)]
        lists += itertools.islice(itertools.permutations(range(rank)), 0, 24, 1 + rank // 4 * 4)
        yield from (_set(Slot(position), dims, retie=True) for dims in lists)
    elif not items and parameter.kind in ("int", "float"):
        shapes = [spec.sizes[start:] for _, spec in call.tensors[:2] for start in range(len(spec.sizes))]
        fresh = [*((2,) * length for length in (parameter.length or 1, 2, 3)), *shapes]
        cast = int if parameter.kind == "int" else float
        yield from (_set(Slot(position), tuple(map(cast, each)), retie=True, rival=parameter.name) for each in fresh)
    if not items or parameter.length:
        return
    parallel = [n for n, other in enumerate(call.values) if isinstance(other, tuple) and len(other) == len(items)]
    edits: list[Callable[[Any], Any]] = [lambda old: old + old[-1:], lambda old: old[:-1], lambda old: old + old[-2:]]

    def edited(positions: Sequence[int], edit: Callable[[Any], Any]) -> Callable[[Call], Call]:
        return lambda call: call.changed({Slot(n): edit(call.values[n] or ()) for n in positions})

    for positions, edit in itertools.product({(position,): 0, tuple(parallel): 0}, edits):
        yield Change(edited(positions, edit), retie=True)


def _of_argument(call: Call, position: int, prober: Prober, dtypes: list[torch.dtype]) -> Iterator[Change]:
    parameter, value = call.parameters[position], call.values[position]
    if parameter.is_optional and value is not None:
        yield _set(Slot(position), None, retie=True)
    if parameter.has_default and value != parameter.default:
        yield _set(Slot(position), parameter.default, retie=True)
    if parameter.is_list:
        yield from _of_list(call, position, parameter)
    elif parameter.kind == "Tensor" and value is None:
        yield from _given_tensors(call, [position])
    slots = [Slot(position, item) for item in range(len(value or ()))][:4] if parameter.is_list else [Slot(position)]
    for slot in slots:
        retie = value is None or parameter.kind in ("bool", "str") or (type(call[slot]) is int and is_axis(call, slot))
        for new, kind in dict.fromkeys((each, type(each)) for each in _values_for(call, slot, prober, dtypes)):
            yield _set(slot, new, retie=(retie or kind is not type(call[slot])) and parameter.kind not in _SIZELESS)


def _of_dtypes(call: Call, dtypes: list[torch.dtype]) -> Iterator[Change]:
    """Of all tensors of one dtype, and of each argument alone. Indices stay integers."""
    for old in dict.fromkeys(spec.dtype for _, spec in call.tensors):
        places = [slot for slot, spec in call.tensors if spec.dtype == old]
        alone = [[Slot(position)] for position in dict.fromkeys(place.argument for place in places)]
        for group, new in itertools.product([places, *alone[: 6 * (len(alone) > 1)]], dtypes):
            keeps_grad = new.is_floating_point or new.is_complex

            def cast(spec: Spec, new: torch.dtype = new, keeps_grad: bool = keeps_grad) -> Spec:
                return replace(spec, dtype=new, requires_grad=spec.requires_grad and keeps_grad)

            yield _on_tensors(group, cast)


def _of_ranks(call: Call) -> Iterator[Change]:
    """More or fewer leading dimensions: in all tensors of one rank, in all tensors, and in each alone."""
    ranks = sorted({len(spec.sizes) for _, spec in call.tensors}, reverse=True)
    groups = [[slot for slot, spec in call.tensors if len(spec.sizes) == rank] for rank in ranks]
    groups += [[slot for slot, _ in call.tensors], *([slot] for slot, _ in call.tensors[:4])]
    edits: list[Callable[[Spec], Spec]] = [
        lambda spec: spec.resized((2, *spec.sizes)),
        lambda spec: spec.resized(spec.sizes[1:]),
        lambda spec: spec.resized((3, 2, *spec.sizes)),
        lambda spec: spec.resized(spec.sizes[-1:]),
    ]
    for group, edit in itertools.product(dict.fromkeys(map(tuple, groups)), edits):
        yield _on_tensors(group, edit, retie=True)


def _of_alternatives(call: Call, prober: Prober, dtypes: list[torch.dtype]) -> Iterator[Change]:
    """One optional argument in the place of another, as a scale may be given for a size."""

    def instead(position: int, change: Change) -> Callable[[Call], Call]:
        return lambda call: change.apply(call.changed({Slot(position): None}))

    optional = [position for position, each in enumerate(call.parameters) if each.is_optional]
    needed = [n for n in optional if call.values[n] is not None and not prober.takes(call.changed({Slot(n): None}))]
    for old, new in itertools.product(needed, [n for n in optional if call.values[n] is None]):
        for change in itertools.islice(_of_argument(call, new, prober, dtypes), 12):
            yield Change(instead(old, change), retie=True, rival=f"{new} for {old}")


def changes_of(call: Call, prober: Prober, dtypes: list[torch.dtype]) -> Iterator[Change]:
    dtypes = list(dict.fromkeys([*dtypes, *prober.hints.dtypes]))
    for position in range(len(call.values)):
        yield from _of_argument(call, position, prober, dtypes)
    omitted = [n for n, each in enumerate(call.parameters) if each.kind == "Tensor" and call.values[n] is None]
    if len(omitted) > 1:
        yield from _given_tensors(call, omitted)
    yield from _of_alternatives(call, prober, dtypes)
    yield from _of_dtypes(call, dtypes)
    yield from _of_ranks(call)


def is_like(call: Call, example: Call, *, any_dtype: bool = False) -> bool:
    """Whether whoever wrote the example surely means the op to take this call, if its real kernel does."""
    known = dict(example.leaves)
    for slot, leaf in call.leaves:
        old = known.get(slot)
        if isinstance(leaf, Spec):
            if leaf.numel == 0:
                return False
            if isinstance(old, Spec) and (len(leaf.sizes) != len(old.sizes) or (leaf.dtype != old.dtype) > any_dtype):
                return False
        elif type(leaf) in (int, float) and leaf <= 0 and leaf != old and not is_axis(call, slot):
            return False
    return all(new != () or old == () for new, old in zip(call.values, example.values, strict=True))
