"""Finds a valid call of an op with no example. An error that is new is progress, and says what to change next."""

import contextlib
import itertools
import random
import re
from dataclasses import dataclass, field
from typing import Any

from fakecheck.calls import op_to_call
from fakecheck.codec import Json
from fakecheck.recorder import UnrecordableError
from fakecheck.search.call import Call, Slot, Spec, parameters_of
from fakecheck.search.guesses import Guesser, NoValidCallError, first_guess
from fakecheck.search.hints import message_in
from fakecheck.search.overloads import has_kernel
from fakecheck.search.prober import OutOfTimeError, Prober
from fakecheck.search.samples import to_sample
from fakecheck.search.trial import Answer, Trial

_MOST_CALLS = 8000
_SECONDS = 20.0
_MOST_ELEMENTS = 1 << 16


@dataclass
class _Obstacle:
    """One error, with the plainest calls that got as far as it, and the latest. `depth` counts the errors before it."""

    depth: int
    calls: list[Call] = field(default_factory=list)
    tries: int = 0


def _oddness(call: Call, start: Call) -> int:
    """How far it is from the first guess."""

    def odd(value: Any, first: Any) -> int:
        if isinstance(value, Spec) and isinstance(first, Spec):
            return (value.dtype != first.dtype) + (value.sizes != first.sizes) + (value.numel == 1)
        return int(value != first)

    return sum(map(odd, call.values, start.values))


class _Learner:
    def __init__(self, prober: Prober, starts: list[Call], device: str) -> None:
        self._prober, self._starts, self._rng = prober, starts, random.Random(0)
        self._guesser = Guesser(prober.hints, device, self._rng)
        self._obstacles: dict[Any, _Obstacle] = {}
        self._needs_zeros = False
        self.unclaimed: list[Call] = []

    def search(self) -> Call | None:
        for start in self._starts:
            if found := self._visited(start, 0):
                return found
        for _ in range(_MOST_CALLS if self._obstacles else 0):
            obstacles = list(self._obstacles.values())
            (obstacle,) = self._rng.choices(obstacles, [(2 + each.depth) / (30 + each.tries) for each in obstacles])
            obstacle.tries += 1
            call = self._rng.choice(obstacle.calls)
            error = self._prober(call).error
            for _ in range(self._rng.choice((1, 1, 1, 2, 2, 3))):
                call = self._guesser.edited(call, error)
            if call.elements <= _MOST_ELEMENTS and (found := self._visited(call, obstacle.depth + 1)):
                return found
        return None

    def furthest(self) -> Answer:
        deepest = max(self._obstacles.values(), key=lambda each: each.depth, default=None)
        return self._prober(deepest.calls[0]) if deepest else next(iter(self._prober.history.values()))[1]

    def plainer(self, call: Call) -> Call:
        """Without the edits that turned out not to be needed."""
        with contextlib.suppress(OutOfTimeError):
            for position, first in [*enumerate(self._starts[0].values)] * 2:
                value = call.values[position]
                tried = [first]
                if isinstance(value, Spec) and isinstance(first, Spec):
                    shapes = (first.sizes, value.sizes[:2], value.sizes[-2:], value.sizes[:4], value.sizes)
                    tried += [each.resized(sizes) for sizes in shapes for each in (first, value)]
                calls = (call.changed({Slot(position): each}) for each in tried)
                call = next(
                    filter(self._is_claimed, (each.filled(0) if self._needs_zeros else each for each in calls)), call
                )
        return call

    def _is_claimed(self, call: Call) -> bool:
        answer = self._prober(call)
        return answer.is_valid and "error" not in (answer.fake or ())

    def _visited(self, call: Call, depth: int) -> Call | None:
        """The call, if both kernels take it. One that only the real kernel takes is kept in case none is better."""
        if not self._needs_zeros and "crash" in self._prober(call).real:  # a kernel may take any number for an index
            self._needs_zeros = "crash" not in self._prober(call.filled(0)).real
        call = call.filled(0) if self._needs_zeros else call
        if self._is_claimed(call):
            return call
        answer = self._prober(call)
        if "outputs" in answer.real:
            self.unclaimed.append(call)
        if answer.error:
            wording = re.findall(r"\b[a-z_]{2,}\b", re.sub(r"torch\.\w+", "", message_in(answer.error))[:200])
            key = answer.lines or tuple(wording)
            if key not in self._obstacles:
                self._obstacles[key] = _Obstacle(depth + 3 * ("outputs" in answer.real))
                self._prober.read_source(call)
            calls = self._obstacles[key].calls
            if all(call.key != each.key for each in calls):
                calls.append(call)
            if len(calls) > 16:
                calls[:9] = sorted(calls[:9], key=lambda each: _oddness(each, self._starts[0]))[:8]
        return None


def learned_examples(op: Any, device: str = "cpu") -> list[Call]:
    """Raises NoValidCallError, with the error of the call that got furthest."""
    if not has_kernel(op, device):
        raise NoValidCallError(f"{op.name()} has no kernel for {device}")
    parameters = parameters_of(op)
    starts = [
        Call(parameters, tuple(first_guess(parameter, rank, size, device) for parameter in parameters))
        for size, rank in itertools.product((4, 64, 2, 1), (2, 1, 3, 4))
        if size**rank <= 4096
    ]
    with Prober(Trial(op), starts, with_fake=True) as prober:
        learner = _Learner(prober, starts, device)
        prober.allow(_SECONDS)
        prober.begin(starts[0], may_be_invalid=True)
        with contextlib.suppress(OutOfTimeError):
            if found := learner.search():
                return [learner.plainer(found)]
        if learner.unclaimed:
            return learner.unclaimed[:1]
        real = learner.furthest().real
        end = str(real.get("error") or real.get("crash")).partition("\n")[0]
        raise NoValidCallError(
            f"no valid call of {op.name()} was found in {len(prober.history)} tries, so give an example. "
            f"The one that got furthest ended with {end}"
        )


def examples_of(op_name: str, device: str) -> list[Json]:
    """As samples, for the command. There are none if no call was found."""
    op = op_to_call(op_name)
    try:
        return [to_sample(op, call) for call in learned_examples(op, device)]
    except (NoValidCallError, UnrecordableError):
        return []
