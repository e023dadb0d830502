"""Learns by experiment which sizes and integers of a call must change together, and in what steps."""

import collections
import itertools
import math
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from fakecheck.search.call import Call, Slot
from fakecheck.search.indices import Roles

Slots = tuple[Slot, ...]
_AXIS = re.compile(r"(?:.*_)?(?:dims?|axis|axes)\d?")
_SIZE_CALLED_DIM = re.compile(r"head|hidden|embed|model|rot|out|feat|pad|new|target")
_TRIES_IN_A_CLASS = 160
_TRIES_ACROSS_CLASSES = 120


def is_axis_name(name: str) -> bool:
    return bool(_AXIS.fullmatch(name)) and not _SIZE_CALLED_DIM.match(name)


def is_axis(call: Call, slot: Slot) -> bool:
    """Whether the integer there names a dimension."""
    rank = max((len(spec.sizes) for _, spec in call.tensors), default=0)
    return is_axis_name(call.parameters[slot.argument].name) and bool(call[slot] <= rank)


@dataclass(frozen=True)
class Tie:
    """Slots that keep their ratios, or with `additive` their differences. Its size changes by multiples of `step`."""

    slots: Slots
    additive: bool = False
    step: int = 1

    @property
    def has_dims(self) -> bool:
        return any(slot.dim is not None for slot in self.slots)

    def size_in(self, call: Call) -> int:
        values = [call[slot] for slot in self.slots]
        return int(min(values) if self.additive else math.gcd(*values))

    def sized(self, call: Call, size: int) -> Call:
        old = self.size_in(call)
        if self.additive or old == 0:
            return call.changed({slot: call[slot] + size - old for slot in self.slots})
        return call.changed({slot: call[slot] // old * size for slot in self.slots})

    def rounded(self, size: int) -> int:
        return -(-size // self.step) * self.step


class Family:
    """The calls that differ from a valid `root` in sizes and data alone."""

    def __init__(self, root: Call, takes: Callable[[Call], bool], likely: Sequence[Tie] = ()) -> None:
        self.root, self._takes, self.roles = root, takes, Roles(root)
        self.roles.widen(root, takes)
        self.ties: list[Tie] = []
        numbers = [slot for slot, leaf in root.leaves if type(leaf) is int and leaf >= 0 and not is_axis(root, slot)]
        self.slots = [slot for slot in (*root.dims(), *numbers) if slot not in self.roles.derived]
        classes = collections.defaultdict(list)
        for slot in self.slots:
            classes[root[slot]].append(slot)
        stuck = [left for equal in classes.values() if (left := self._split(equal, likely))]
        self._join(stuck, likely)
        # Sizes that are free alone may still bound each other, as an index's and its table's do.
        known = {tie.slots for tie in self.ties}
        self.wholes = [Tie(tuple(equal)) for equal in classes.values() if tuple(equal) not in known]

    def sized(self, call: Call, sizes: Iterable[tuple[Tie, int]], rng: random.Random | None = None) -> Call:
        for tie, size in sizes:
            call = tie.sized(call, size)
        return self.roles.refill(call, rng or random.Random(0))

    def settled(self, call: Call, wanted: Iterable[tuple[Tie, Sequence[int]]]) -> Call:
        """With each tie at the first of its sizes that is valid, if one is."""
        for tie, sizes in wanted:
            tried = (call if size == tie.size_in(call) else self.sized(call, [(tie, size)]) for size in sizes)
            call = next(filter(self._takes, tried), call)
        return call

    def spread(self, call: Call | None = None) -> Call:
        """Small, with no two free sizes equal and none below 2."""
        sizes = itertools.cycle((3, 5, 2, 7, 6, 4, 9))
        pairs = [(tie, tie.step * size) for tie, size in zip(self.dim_ties, sizes, strict=False)]
        at_once = self.sized(call or self.root, pairs)
        if self._takes(at_once):
            return at_once
        return self.settled(call or self.root, [(tie, [size]) for tie, size in pairs])

    def cube(self) -> Call:
        """With all free sizes equal, a flag or a `dim` that swaps their parts keeps the call valid."""
        size = max(math.lcm(*(tie.step for tie in self.ties)), 4)
        return self.settled(self.root, [(tie, [size]) for tie in self.dim_ties if size <= 64])

    def thin(self) -> Call:
        return self.settled(self.root, [(tie, [max(tie.step, 2)]) for tie in self.dim_ties])

    @property
    def dim_ties(self) -> list[Tie]:
        return [tie for tie in self.ties if tie.has_dims]

    def _learn(self, slots: Slots, *, additive: bool = False, may_shrink: bool = False) -> bool:
        """Adds a tie of these slots, if they can change with nothing else."""
        tie = Tie(slots, additive)
        old = tie.size_in(self.root)

        def takes(size: int) -> bool:
            return self._takes(self.sized(self.root, [(tie, size)]))

        # Never to 1, which broadcasts.
        if takes(max(2 * old, 2)):
            divisors = [step for step in range(1, min(old, 1024) + 1) if old % step == 0][:9]
            step = next((step for step in divisors if takes(old + step)), max(old, 1))
        elif may_shrink and (takes(old + 1) or (old > 2 and takes(old - 1)) or (old > 3 and takes(old // 2))):
            step = 1
        else:
            return False
        self.ties.append(Tie(slots, additive, step))
        return True

    def _split(self, equal: list[Slot], likely: Sequence[Tie]) -> Slots:
        """Finds the ties among slots of one value, and returns the slots that are in none."""
        left = dict.fromkeys(equal)
        for slots in itertools.islice(self._groups(left, likely), _TRIES_IN_A_CLASS):
            if self._learn(slots, may_shrink=len(slots) == 1):
                for slot in slots:
                    del left[slot]
        if len(left) > 1 and self._learn(tuple(left), may_shrink=True):
            return ()
        return tuple(left)

    def _groups(self, left: dict[Slot, None], likely: Sequence[Tie]) -> Iterator[Slots]:
        """The likeliest first. `left` shrinks meanwhile."""

        def aligned() -> Iterator[Slots]:
            ranks = {slot: len(self.root[slot.place].sizes) for slot in left if slot.dim is not None}
            for dim in range(max(ranks.values(), default=0)):
                yield tuple(slot for slot in ranks if slot.dim == dim and slot in left)
                yield tuple(slot for slot in ranks if slot.dim == ranks[slot] - 1 - dim and slot in left)

        def of_size(count: int) -> Iterator[Slots]:
            groups = itertools.islice(itertools.combinations(list(left), count), 1000)
            yield from sorted(groups, key=lambda group: -len({slot.place for slot in group}))

        seen: set[Slots] = set()
        known = (tie.slots for tie in likely if not tie.additive)
        larger = itertools.chain.from_iterable(map(of_size, range(2, 6)))
        for group in itertools.chain(list(of_size(1))[:60], known, aligned(), larger):
            if group and group not in seen and all(slot in left for slot in group):
                seen.add(group)
                # A group that works may hold two ties, such as the head sizes of the query and of the value.
                yield from (part for part in self._parts(group) if all(slot in left for slot in part))

    def _parts(self, group: Slots) -> Iterator[Slots]:
        doubled = max(2 * self.root[group[0]], 2)
        if 3 < len(group) <= 6 and self._takes(self.sized(self.root, [(Tie(group), doubled)])):
            for count in range(2, len(group) - 1):
                yield from itertools.combinations(group, count)
        yield group

    def _join(self, stuck: list[Slots], likely: Sequence[Tie]) -> None:
        """Finds the ties between unequal values, such as a width and its half, or a batch and its offsets."""
        stuck = [slots for slots in stuck if self.root[slots[0]] > 0]
        alone = [(slot,) for slots in stuck if 1 < len(slots) <= 4 for slot in slots]
        units = [*stuck, *alone, *(tie.slots for tie in self.ties if tie.size_in(self.root) > 0)]
        unsolved = {slot for slots in stuck for slot in slots}
        groups = itertools.chain(*(itertools.combinations(units[:24], count) for count in (2, 3, 4)))
        joined = (tuple(dict.fromkeys(itertools.chain(*group))) for group in groups)
        known = (tie.slots for tie in likely if set(tie.slots) <= set(self.slots))
        found: list[set[Slot]] = []
        wanted = (
            slots
            for slots in itertools.chain(known, joined)
            if unsolved.intersection(slots)
            and len({self.root[slot] for slot in slots}) > 1
            and not any(each.issubset(slots) for each in found)
        )
        for slots in itertools.islice(wanted, _TRIES_ACROSS_CLASSES if unsolved else 0):
            if self._learn(slots) or self._learn(slots, additive=True):
                found.append(set(slots))
        if unsolved.difference(*found):
            self._learn(tuple(slot for slot in self.slots if self.root[slot] > 1))
