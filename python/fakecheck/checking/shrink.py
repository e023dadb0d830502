"""The smallest call that still shows a finding."""

import random
from collections.abc import Iterator
from dataclasses import replace

import torch

from fakecheck.checking.findings import Finding
from fakecheck.search.call import Call, Slot
from fakecheck.search.data import Constant
from fakecheck.search.prober import OutOfTimeError, Prober
from fakecheck.search.ties import Family, Tie

_MOST_TRIES = 400


class Shrinker:
    def __init__(self, prober: Prober, example: Call, ties: list[Tie]) -> None:
        self._prober, self._example, self._ties = prober, example, ties

    def shrunk(self, finding: Finding) -> Finding:
        self._best, self._tries = finding, 0
        try:
            if finding.test:
                self._simplify()
                self._shrink_sizes()
                self._simplify()
        except OutOfTimeError:
            pass
        return self._best

    def _takes(self, call: Call) -> bool:
        """Keeps the call if the finding is in it."""
        self._tries += 1
        assert self._best.test
        if self._tries > _MOST_TRIES or call.key == self._best.call.key:
            return False
        same = [
            each
            for each in self._best.test(call)
            if (each.kind, each.headline) == (self._best.kind, self._best.headline)
        ]
        self._best = same[0] if same else self._best
        return bool(same)

    def _simplify(self) -> None:
        while any(map(self._takes, self._plainer(self._best.call))):
            pass

    def _plainer(self, call: Call) -> Iterator[Call]:
        known = {slot: spec.dtype for slot, spec in self._example.tensors}
        yield call.changed({slot: replace(spec, dtype=known.get(slot, spec.dtype)) for slot, spec in call.tensors})
        for position, (value, old) in enumerate(zip(call.values, self._example.values, strict=True)):
            if isinstance(value, tuple) and len(value) > 1 and call.parameters[position].kind == "Tensor":
                yield from (call.changed({Slot(position): part}) for part in (value[:-1], value[1:]))
            if old is None or isinstance(old, (bool, float, str, torch.dtype)):
                yield call.changed({Slot(position): old})
        for slot, spec in call.tensors:
            yield call.changed({slot: spec.plain()})
            yield call.changed({slot: replace(spec, dtype=known.get(slot, spec.dtype))})
            if not isinstance(spec.data, Constant):
                values = (1, 0) if spec.is_float else (0, 1)
                yield from (call.changed({slot: replace(spec, data=Constant(value))}) for value in values)

    def _shrink_sizes(self) -> None:
        family = Family(self._best.call, self._prober.takes, self._ties)

        def takes(tie: Tie, size: int) -> bool:
            call = self._best.call
            refilled = (family.sized(call, [(tie, size)], random.Random(seed)) for seed in range(3))
            return any(map(self._takes, {each.key: each for each in (tie.sized(call, size), *refilled)}.values()))

        for tie in [*family.ties, *family.wholes, *family.ties]:
            size = tie.size_in(self._best.call)
            if any(takes(tie, small) for small in range(tie.step, min(size, 4 * tie.step), tie.step)):
                continue
            low = 3 * tie.step  # known not to do
            while size - low > tie.step:
                middle = tie.rounded((low + size) // 2)
                if middle >= size:
                    break
                low, size = (low, middle) if takes(tie, middle) else (middle, size)
