"""The search: from examples to valid calls with other sizes, layouts, arguments and data."""

import collections
import contextlib
import random
from dataclasses import dataclass, replace

import torch

from fakecheck.search.call import Call, Slot, Spec
from fakecheck.search.changes import Change, changes_of
from fakecheck.search.data import Between, Data, Normal
from fakecheck.search.hints import Hints
from fakecheck.search.indices import Roles
from fakecheck.search.layouts import any_layout, each_layout
from fakecheck.search.prober import Prober
from fakecheck.search.ties import Family, Tie

USUAL_DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.int64, torch.int32)
_LADDER = (
    1, 0, 2, 3, 7, 8, 9, 16, 17, 31, 32, 33, 63, 64, 65, 96, 100, 127, 128, 129, 255, 256, 257, 300, 511, 513,
    1000, 1024, 1025, 2049, 4096, 4097, 16385, 32769, 65537, 131073,
)  # fmt: skip
_NEAR_TILES = (15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 100, 127, 128, 129, 200, 256, 257, 384, 513)
_USUAL_ELEMENTS = 1 << 15
_MOST_ELEMENTS = 1 << 21
_LONGEST_INTEGER = 1025
_CALL_SECONDS = 0.25
_MOST_CRASHES = 3


@dataclass(frozen=True)
class Effort:
    families: int
    random_calls: int
    dtypes: tuple[torch.dtype, ...] = USUAL_DTYPES


def with_random_data(call: Call, rng: random.Random) -> Call:
    """In all but its indices. Some floating-point tensors have few different values, zero among them."""

    def refilled(spec: Spec) -> Spec:
        seed = rng.randrange(1 << 20)
        choices: list[Data] = [Normal(seed), Normal(seed), Normal(seed, 100.0), Between(0, 3, seed)]
        data = rng.choice(choices)
        if not spec.is_float and spec.dtype.itemsize == 1:
            return replace(spec, data=Between(0, 1 if spec.dtype == torch.bool else 3, seed))
        return replace(spec, data=data) if spec.is_float else spec

    return call.mapped(refilled)


class Explorer:
    """What it finds is in the prober's history."""

    def __init__(self, prober: Prober, effort: Effort, seed: int = 0) -> None:
        self._prober, self._effort, self.rng = prober, effort, random.Random(seed)
        self.families: list[Family] = []
        self.variants: list[tuple[Family, Call]] = []
        self._changes: list[Change] = []
        self._retying: list[Change] = []
        self._crashes: collections.Counter[str] = collections.Counter()

    def explore(self, examples: list[Call]) -> None:
        for example in examples:
            self._prober.read_source(example)
            self._add_family(self._lightened(example))
        first = self.families[0]
        spread = first.spread()
        for call in each_layout(spread):
            self._try(call, "layout")
        self._try_changes(first, spread)
        self._climb(first)
        self._mix_changes()
        for family, call in self.variants:
            self._try(self._varied(family, call), "size")
        self.wander(self._effort.random_calls)

    def _try(self, call: Call, step: str) -> bool:
        """A fresh fork is dear, so a kind of step that keeps crashing the real kernel is given up."""
        if self._crashes[step] >= _MOST_CRASHES * (4 if step == "size" else 1) or call.elements > _MOST_ELEMENTS:
            return False
        answer = self._prober(call)
        self._crashes[step] += "crash" in answer.real
        return answer.is_valid

    def _add_family(self, root: Call) -> Family:
        family = Family(root, lambda call: self._try(call, f"tie {len(self.families)}"), self._ties())
        self.families.append(family)
        self.variants.append((family, root))
        return family

    def _ties(self) -> list[Tie]:
        return self.families[0].ties if self.families else []

    def _lightened(self, call: Call) -> Call:
        """An example of real sizes would make each experiment slow, so its large sizes are divided first."""
        while call.elements > _USUAL_ELEMENTS // 4:
            roles = Roles(call)
            slots = [*call.dims(), *(slot for slot, leaf in call.leaves if type(leaf) is int)]
            values = sorted({call[slot] for slot in slots if call[slot] > 4}, reverse=True)
            groups = [[value] for value in values] + [values[:count] for count in range(2, len(values) + 1)]
            smaller = (
                call.changed({slot: max(call[slot] // by, 2) for slot in slots if call[slot] in group})
                for by in (16, 2)
                for group in groups
            )
            refilled = (roles.refill(each, self.rng) for each in smaller if each.elements < call.elements)
            if (lighter := next(filter(self._prober.takes, refilled), None)) is None:
                break
            call = lighter
        return call

    def _try_changes(self, first: Family, spread: Call) -> None:
        bases = [spread, first.root, first.cube()]
        enough: collections.Counter[str | None] = collections.Counter()
        retied = []
        for number, change in enumerate(changes_of(spread, self._prober, list(self._effort.dtypes))):
            if change.rival and enough[change.rival] >= 2:
                continue
            if call := self._applied(change, bases[: 1 if change.rival else 3], change.rival or f"change {number}"):
                enough[change.rival] += 1
                (self._retying if change.retie else self._changes).append(change)
                if change.retie:
                    retied.append(call)
                else:
                    self.variants.append((first, call))
        for call in retied:
            self._branch(call)

    def _applied(self, change: Change, bases: list[Call], step: str) -> Call | None:
        for base in bases:
            with contextlib.suppress(LookupError):
                call = change.apply(base)
                if call.key == base.key:
                    return None
                if self._try(call, step):
                    return call
                error = self._prober(call).error if call.key in self._prober.history else ""
                if not change.rival and (mended := self._mended(call, base, error, step)):
                    return mended
        return None

    def _mended(self, call: Call, base: Call, error: str, step: str) -> Call | None:
        """Another block size may need other sizes, and another dtype of one tensor another of the next."""
        hints = Hints.in_error(error)
        new = [leaf for (_, leaf), (_, old) in zip(call.leaves, base.leaves, strict=False) if leaf != old]
        factors = [number for number in (*new, *hints.numbers) if type(number) is int and 1 < number <= 256]
        if call.form == base.form and ("divis" in error or "multiple" in error or "invalid for input" in error):
            family = self.families[0]
            for factor, tie in ((factor, tie) for factor in factors[:2] for tie in family.dim_ties[:4]):
                if self._try(mended := family.sized(call, [(tie, factor * tie.step)]), step):
                    return mended
        return None

    def _branch(self, root: Call) -> None:
        """Learns the ties anew, while the effort allows."""
        if len(self.families) < self._effort.families:
            self._prober.read_source(root)
            family = self._add_family(root)
            self._try(any_layout(family.spread(), self.rng), "layout")
        elif kin := [family for family in self.families if family.root.form == root.form]:
            self.variants.append((kin[0], root))

    def _mix_changes(self) -> None:
        """Two or three changes at once, such as a flag that matters only with an optional argument."""
        known = {family.root.key for family in self.families}
        for _ in range(min(3 * len(self._retying), 40) if len(self._retying) > 1 else 0):
            call: Call | None = self.rng.choice(self.families).root
            for change in self.rng.sample(self._retying, self.rng.choice((1, 2))):
                call = call and self._applied(change, [call], "mix")
            if call and call.key not in known and max((len(spec.sizes) for _, spec in call.tensors), default=0) <= 6:
                known.add(call.key)
                self._branch(call)

    def _climb(self, family: Family) -> None:
        """Each size in turn, up to a very long one, and then all of them large together."""
        named = [number + side for number in list(self._prober.hints.numbers)[:8] for side in (-1, 0, 1)]
        spread, thin = family.spread(), family.thin()
        for number, tie in enumerate(family.ties[:12]):
            old = tie.size_in(family.root)
            wanted = {tie.rounded(size) for size in (*_LADDER, *named, 2 * old, 3 * old)}
            seconds, last = 0.0, 1
            for size in sorted(size for size in wanted if tie.has_dims or size <= _LONGEST_INTEGER):
                if size > 16 and seconds * (size / last) ** 2 > _CALL_SECONDS:
                    break
                call = family.sized(spread, [(tie, size)], self.rng)
                if call.elements > _USUAL_ELEMENTS:
                    call = family.sized(thin, [(tie, size)], self.rng)
                if self._try(call, f"climb {number}"):
                    seconds, last = self._prober(call).seconds, max(size, 1)
        call = spread
        for turn in range(24 if family.dim_ties else 0):
            tie = family.dim_ties[turn % len(family.dim_ties)]
            larger = family.sized(call, [(tie, tie.size_in(call) * 4 + tie.step)], self.rng)
            if self._prober(call).seconds * 16 < _CALL_SECONDS and self._try(larger, "large"):
                call = larger

    def _any_size(self, tie: Tie, old: int) -> int:
        roll = self.rng.random()
        if roll < 0.1:
            return tie.step if roll < 0.085 else 0
        if roll < 0.65 or (not tie.has_dims and roll < 0.85):
            return tie.step * self.rng.randint(2, 12 if tie.has_dims else 5)
        if roll < 0.75:
            return old * self.rng.randint(1, 4)
        named = list(self._prober.hints.numbers)
        if roll < 0.85 and named:
            return tie.rounded(self.rng.choice(named) + self.rng.randint(-1, 1))
        return tie.rounded(self.rng.choice(_NEAR_TILES) if roll < 0.95 else self.rng.randint(13, 700))

    def _varied(self, family: Family, call: Call) -> Call:
        """With some sizes changed, one at a time where they don't work together."""
        ties = [tie for tie in family.ties if self.rng.random() < 0.6]
        ties += [tie for tie in family.wholes if self.rng.random() < 0.08]
        sizes = [(tie, self._any_size(tie, tie.size_in(family.root))) for tie in self.rng.sample(ties, len(ties))]
        if family.slots and self.rng.random() < 0.12:  # alone, which finds what broadcasts or is rounded
            slot: Slot = self.rng.choice(family.slots)
            sizes.append((Tie((slot,)), max(self.rng.choice((1, 1, call[slot] - 1, call[slot] + 1)), 1)))
        while sizes:
            varied = family.sized(call, sizes, self.rng)
            if varied.elements <= max(_USUAL_ELEMENTS, call.elements) and self._try(varied, "size"):
                return varied
            sizes = sizes[: len(sizes) // 2]
        return call

    def wander(self, count: int) -> None:
        """Random sizes, arguments, layouts and data, for about `count` calls."""
        end = len(self._prober.history) + count
        latest = {id(family): family.root for family in self.families}
        for _ in range(count):
            if len(self._prober.history) >= end:
                break
            family = self.families[0] if self.rng.random() < 0.25 else self.rng.choice(self.families)
            call = latest[id(family)] if self.rng.random() < 0.5 else family.root
            if self.rng.random() < 0.15:
                family, call = self.rng.choice(self.variants)
                call = self._varied(family, call)
            else:
                call = latest[id(family)] = self._varied(family, call)
                if self._prober(call).seconds > _CALL_SECONDS / 50:
                    latest[id(family)] = family.root
            changed = call
            for _ in range(self.rng.choice((0, 0, 0, 1, 1, 2)) if self._changes else 0):
                with contextlib.suppress(LookupError):
                    changed = self.rng.choice(self._changes).apply(changed)
            if self.rng.random() < 0.6:
                changed = any_layout(changed, self.rng)
            if self.rng.random() < 0.3 or not self._try(with_random_data(changed, self.rng), "data"):
                self._try(changed, "layout")
