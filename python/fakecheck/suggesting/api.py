"""`fakecheck.suggest`: drafts a kernel, tries it on fresh calls, and drafts again with those that it got wrong."""

import contextlib
import re
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fakecheck.engine import Engine
from fakecheck.search.call import Call
from fakecheck.search.changes import is_like
from fakecheck.search.explorer import USUAL_DTYPES, Effort, Explorer, with_random_data
from fakecheck.search.learning import learned_examples
from fakecheck.search.overloads import overload_of
from fakecheck.search.prober import InvalidExampleError, OutOfTimeError, Prober
from fakecheck.search.repro import python_of
from fakecheck.search.samples import outline_of
from fakecheck.search.trial import Trial
from fakecheck.suggesting.kernel import draft_of

_DTYPES = (*USUAL_DTYPES, torch.bool, torch.uint8, torch.int8, torch.int16, torch.complex64, torch.complex128)
_EFFORT = Effort(families=24, random_calls=400, dtypes=_DTYPES)
_FRESH_CALLS = 200
_ROUNDS = 4
_SECONDS = 60.0
_SECONDS_IN_A_CHECK = 8.0


@dataclass(frozen=True)
class Suggestion:
    """Of the `tried` calls, most of which it was not made from, it got the `wrong` ones wrong."""

    body: str
    tried: int
    wrong: list[Call]

    def source(self, op: Any) -> str:
        if not self.wrong:
            return self.body
        smallest = min(self.wrong, key=lambda call: (call.is_empty, call.elements)).filled(1).without_grad()
        lines = [
            f"No exact fake kernel was found. This closest one is wrong for {len(self.wrong)} of {self.tried} calls,",
            "such as one with these sizes, strides and dtypes:",
            *(f"    {line}" for line in python_of(op, smallest)),
        ]
        return "".join(f"# {line}\n" for line in lines) + self.body


class _Refiner:
    def __init__(self, prober: Prober, engine: Engine, examples: list[Call]) -> None:
        self._prober, self._engine, self._examples = prober, engine, examples
        self._explorer = Explorer(prober, _EFFORT)

    def is_usual(self, call: Call) -> bool:
        return any(is_like(call, example, any_dtype=True) for example in self._examples)

    def _add_twins(self) -> None:
        """Calls that differ in data alone show which sizes the data decides."""
        rng = self._explorer.rng
        for family, call in (self._explorer.variants * 40)[: max(40, min(len(self._explorer.variants), 80))]:
            if call.elements <= 4096:
                self._prober(with_random_data(family.roles.refill(call, rng), rng))
        for family in self._explorer.families:
            for value in (0, 1):
                self._prober(
                    family.root.changed(
                        {slot: family.root.filled(value)[slot] for slot, spec in family.root.tensors if spec.is_float}
                    )
                )

    def _is_right(self, call: Call, body: str, *, symbolic: bool = False) -> bool:
        answer = self._prober.answer("both", call, symbolic, body)
        if answer.fake is None or answer.fake == answer.real:
            return True
        if "outputs" not in answer.fake or "outside" in answer.fake:
            return False
        return not self._engine.compare(outline_of(self._prober.trial.op, call), answer.real, answer.fake)["kinds"]

    def refined(self, seconds: float, others: list[Call]) -> Suggestion:
        prober, end = self._prober, time.monotonic() + seconds
        prober.allow(seconds / 3)
        with contextlib.suppress(OutOfTimeError):
            for call in others:
                prober(call.without_grad())
            self._explorer.explore(self._examples)
            self._add_twins()
        tried: list[Suggestion] = []
        like = True
        for _ in range(_ROUNDS):
            known = prober.valid()
            numbers = list(prober.hints.numbers)[:24]
            draft = draft_of(known, self.is_usual, numbers, time.monotonic() + seconds / 4, like=like)
            prober.hints.add([int(number) for number in re.findall(r"[<>]=? (\d+)", draft.source)])
            tried.append(self._tried(draft.source, [call for call, _ in known], seconds / 4))
            is_repeat = len(tried) > 1 and tried[-2].body == draft.source
            if (
                not tried[-1].wrong
                or time.monotonic() > end
                or (len(tried) > 1 and not draft.fits)
                or (is_repeat and not like)
            ):
                break
            like = like and not is_repeat
        return min(reversed(tried), key=lambda each: (any(map(self.is_usual, each.wrong)), bool(each.wrong)))

    def _tried(self, body: str, known: list[Call], seconds: float) -> Suggestion:
        prober = self._prober
        prober.allow(seconds)
        with contextlib.suppress(OutOfTimeError):
            if self._explorer.families:
                self._explorer.wander(_FRESH_CALLS)
        fresh = [call for call, _ in prober.valid()[len(known) :]]
        prober.allow(float("inf"))
        # The calls that it was made from are tried too: the table only foresees what the kernel will do.
        calls = fresh + [call for call in known if prober(call).seconds < 0.01 or call in self._examples]
        wrong = [call for call in calls if not self._is_right(call, body)]
        spread = [family.spread() for family in self._explorer.families[:2]]
        wrong += [call for call in spread if call not in wrong and not self._is_right(call, body, symbolic=True)]
        return Suggestion(body, len(calls), wrong)


def suggestion_for(op: Any, examples: list[Call], others: Sequence[Call] = (), seconds: float = _SECONDS) -> Suggestion:
    examples = [call.without_grad() for call in examples]
    with Prober(Trial(op), [*examples, *others], with_fake=False) as prober, Engine() as engine:
        first = prober.begin(examples[0]).real
        if not (valid := [call for call in examples if prober.takes(call)]):
            raise InvalidExampleError(
                f"the real kernel of {op.name()} fails on the example: {first.get('error') or first['crash']}"
            )
        return _Refiner(prober, engine, valid).refined(seconds, list(others))


def verified_source(op: Any, examples: list[Call], failures: list[Call]) -> str | None:
    """One that is right for `failures` and for all calls like the examples, if one is found soon."""
    suggestion = suggestion_for(op, examples, failures, _SECONDS_IN_A_CHECK)
    keys = {call.without_grad().key for call in failures}
    matters = any(call.key in keys or any(is_like(call, each) for each in examples) for call in suggestion.wrong)
    return None if matters else suggestion.source(op)


def suggest(op: Any, args: Sequence[Any] | None = None, kwargs: dict[str, Any] | None = None) -> str:
    """Python source that defines `fake`, a fake kernel for `op` that agrees with the real kernel on fresh calls.

    Where none is found, it warns, and the source is the closest one under a comment that says where it is wrong.
    """
    overload = overload_of(op, args, kwargs)
    with torch._C.DisableTorchFunction():
        is_given = args is not None or kwargs is not None
        examples = [Call.of(overload, args or (), kwargs or {})] if is_given else learned_examples(overload)
        suggestion = suggestion_for(overload, examples)
    if suggestion.wrong:
        warnings.warn(f"no exact fake kernel was found for {overload.name()}; this is the closest", stacklevel=2)
    return suggestion.source(overload)
