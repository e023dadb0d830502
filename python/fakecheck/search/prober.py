"""Asks an op about calls, once each, within a budget of time."""

import collections
import time
from typing import Any

import torch

from fakecheck.search.call import Call
from fakecheck.search.fork import CrashError, Fork
from fakecheck.search.hints import Hints
from fakecheck.search.trial import Answer, Trial

_FIRST_CALL_SECONDS = 60.0
_FIRST_GUESS_SECONDS = 10.0
_SPARE_BYTES = 2 << 30


class OutOfTimeError(Exception):
    pass


class InvalidExampleError(ValueError):
    pass


class Prober:
    """With `with_fake`, each call that the real kernel takes goes to the fake kernel too."""

    def __init__(self, trial: Trial, examples: list[Call], *, with_fake: bool) -> None:
        devices = {spec.device for call in examples for _, spec in call.tensors}
        devices |= {str(leaf) for call in examples for _, leaf in call.leaves if isinstance(leaf, torch.device)}
        spare = _SPARE_BYTES + 256 * max((call.elements for call in examples), default=0)
        self.fork = Fork(trial, [torch.device(name) for name in sorted(devices - {"cpu", "meta"})], spare)
        self.trial, self.with_fake = trial, with_fake
        self.history: dict[Any, tuple[Call, Answer]] = {}
        self.crashes: collections.Counter[str] = collections.Counter()
        self.hints = Hints()
        self.deadline = float("inf")
        self._patience = _FIRST_CALL_SECONDS

    def __enter__(self) -> "Prober":
        return self

    def __exit__(self, *_: object) -> None:
        self.fork.stop()

    def allow(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def begin(self, example: Call, *, may_be_invalid: bool = False) -> Answer:
        """Some kernels need this process's threads or drivers. If only that makes the example valid, none is forked."""
        started = time.monotonic()
        self._patience = _FIRST_GUESS_SECONDS if may_be_invalid else _FIRST_CALL_SECONDS
        answer = self(example)
        has_failed = "error" in answer.real or answer.real.get("crash") == "timeout"
        if self.fork.forks and has_failed and not may_be_invalid:
            self.fork.stop()
            self.fork.forks = not self.fork.ask_here("real", example).is_valid
            if not self.fork.forks:
                self.history.clear()
                self.crashes.clear()
                answer = self(example)
        self._patience = 2.0 + (0 if "crash" in answer.real else 5 * (time.monotonic() - started))
        return answer

    def __call__(self, call: Call) -> Answer:
        if call.key not in self.history:
            self.history[call.key] = call, self.answer("both" if self.with_fake else "real", call)
        return self.history[call.key][1]

    def takes(self, call: Call) -> bool:
        return self(call).is_valid

    def valid(self) -> list[tuple[Call, Answer]]:
        return [(call, answer) for call, answer in self.history.values() if answer.is_valid]

    def ask(self, method: str, *args: Any) -> Any:
        if time.monotonic() > self.deadline:
            raise OutOfTimeError
        return self.fork.ask(self._patience, method, *args)

    def answer(self, method: str, call: Call, *options: Any) -> Answer:
        try:
            answer: Answer = self.ask(method, call, *options)
        except CrashError as crash:
            if self.trial.on_fake_side[0]:
                answer = self.answer("real", call)
                answer.fake = {"crash": str(crash)}
            else:
                self.crashes[str(crash)] += 1
                answer = Answer({"crash": str(crash)}, seconds=self._patience if str(crash) == "timeout" else 0.0)
        return answer

    def read_source(self, call: Call) -> None:
        """Adds to `hints` what the code that this call runs has to tell."""
        if "crash" not in self(call).real and "crash" not in (self(call).fake or ()):
            try:
                self.hints.update(self.ask("hints", call, self.with_fake))
            except CrashError as crash:
                self.crashes[str(crash)] += 1
