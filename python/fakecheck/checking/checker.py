"""One check of one op: the search, the judgements and the shrinking."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fakecheck.checking.answers import AnswerJudge
from fakecheck.checking.contract import Contract
from fakecheck.checking.experiments import Experiments
from fakecheck.checking.findings import Finding, Outcome, place_of_fake_kernel
from fakecheck.checking.shrink import Shrinker
from fakecheck.engine import Engine
from fakecheck.search.call import Call
from fakecheck.search.explorer import Effort, Explorer
from fakecheck.search.fork import CrashError
from fakecheck.search.prober import InvalidExampleError, OutOfTimeError, Prober
from fakecheck.search.repro import python_of
from fakecheck.search.samples import dtype_of

# The parts of a check, by the names that opcheck has for its own.
SCHEMA, BACKWARD, FAKE, SYMBOLIC = PARTS = (
    "test_schema",
    "test_autograd_registration",
    "test_faketensor",
    "test_aot_dispatch_dynamic",
)
_EFFORT = Effort(families=12, random_calls=150)
_SEARCH_SECONDS = 30.0
_PART_SECONDS = 10.0


@dataclass(frozen=True)
class Options:
    parts: tuple[str, ...] = PARTS
    valid_only: bool = True
    atol: float | None = None
    rtol: float | None = None


class Checker:
    """The user vouches for `examples`. Without any, it starts from `others`. Earlier `failures` are tried first."""

    def __init__(
        self, op: Any, examples: list[Call], others: list[Call], options: Options, failures: Sequence[Call] = ()
    ) -> None:
        self._examples, self._others, self._options = examples, others, options
        self._failures = [call.without_grad() for call in failures]
        self._prober = Prober(Experiments(op), [*examples, *others, *failures], with_fake=True)
        self._engine = Engine()
        self._judge = AnswerJudge(self._prober, self._engine, examples, valid_only=options.valid_only)
        self._explorer = Explorer(self._prober, _EFFORT)
        self.outcome = Outcome(op, checked=collections.Counter({"valid calls": 0}))

    def __enter__(self) -> "Checker":
        return self

    def __exit__(self, *_: object) -> None:
        self._prober.__exit__()
        self._engine.__exit__()

    def run(self) -> Outcome:
        roots = self._roots()
        has_answer = any("outputs" in (self._prober(root).fake or ()) for root in roots)
        with self._within(_SEARCH_SECONDS):
            if has_answer:
                self._explorer.explore(roots)
        searched = [call for call, _ in self._prober.history.values()]
        contract = Contract(self._prober, self._explorer, self._judge, self.outcome)
        parts: list[tuple[str, Callable[[], Iterable[Finding]]]] = [
            (SYMBOLIC, contract.symbolic),
            (SCHEMA, contract.mutations),
            (FAKE, lambda: contract.values(self._options.atol, self._options.rtol)),
            (BACKWARD, contract.backward),
        ]
        if not self._options.valid_only:
            invalid = [call for call in searched if "error" in self._prober(call).real][:200]
            parts.append((FAKE, lambda: itertools.chain.from_iterable(map(self._judge.invalid, invalid))))
        for part, findings in parts if self._explorer.families else ():
            with self._within(_PART_SECONDS):
                self._add(part, findings() if part in self._options.parts else ())
        later, self.outcome.findings = self.outcome.findings, []
        self._judge_history()
        self.outcome.findings += later
        return self.outcome

    def _roots(self) -> list[Call]:
        calls = self._examples + self._others
        self._prober.begin(calls[0].without_grad())
        calls = [call.without_grad() for call in calls]
        again = [call for call in self._failures if self._judge.plain(call) or self._prober.takes(call)]
        roots = [call for call in calls if "outputs" in self._prober(call).real]
        if not roots and not self._judge.plain(calls[0]):
            real = self._prober(calls[0]).real
            lines = "\n    ".join(python_of(self.outcome.op, calls[0].filled(1)))
            what = f"raises {real['error']}" if "error" in real else f"crashes: {real['crash']}"
            raise InvalidExampleError(
                f"the real kernel of {self.outcome.op.name()} {what}\nThe example is like\n    {lines}"
            )
        return [call for call in roots + again if self._prober.takes(call)]

    @contextlib.contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        self._prober.allow(seconds)
        try:
            yield
        except OutOfTimeError:
            self.outcome.is_finished = False

    def _add(self, part: str, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if part in self._options.parts:
                self.outcome.findings.append(replace(finding, part=part))

    def _judge_history(self) -> None:
        outcome = self.outcome
        for call, answer in list(self._prober.history.values()):
            if self._judge.is_unclaimed(call, answer):
                outcome.left_out["that the fake kernel rejects"] += 1
            elif "outputs" in answer.real:
                outcome.checked["valid calls"] += 1
                outcome.checked["with a size left to the data"] += answer.by_data
                outcome.dtypes.add(dtype_of(call))
            for finding in self._judge.plain(call):
                self._add(SCHEMA if finding.kind == "schema" else FAKE, [finding])
        for cause, count in self._prober.crashes.items():
            outcome.left_out[f"on which the real kernel crashed ({cause})"] += count

    def smallest(self, findings: list[Finding]) -> list[Finding]:
        """One of each kind that a fresh fork shows again, as a write out of bounds may have spoilt the last fork."""
        groups: dict[tuple[str, str], list[Finding]] = {}
        for finding in findings:
            groups.setdefault((finding.kind, finding.headline), []).append(finding)
        self._prober.fork.stop()
        self._prober.history.clear()
        self._prober.allow(float("inf"))
        ties = self._explorer.families[0].ties if self._explorer.families else []
        shrinker = Shrinker(self._prober, (self._examples + self._others)[0], ties)
        shown = []
        for (kind, _), group in groups.items():
            group.sort(key=lambda each: (not self._judge.is_usual(each.call), each.call.is_empty, each.call.elements))
            self._prober.allow(float("inf"))
            again = (each for each in group[:5] if not each.test or kind in [it.kind for it in each.test(each.call)])
            if first := next(again, None):
                self._prober.allow(_PART_SECONDS)
                shown.append(replace(shrinker.shrunk(first), part=first.part))
            else:
                self.outcome.left_out[f"whose {kind} mismatch didn't happen again"] += len(group)
        if at_fault := [each.call for each in shown if "fake" in dict(each.rows)]:
            self.outcome.place = place_of_fake_kernel(self.outcome.op, lambda: self._place_of_code(at_fault[0]))
        return shown

    def _place_of_code(self, call: Call) -> str | None:
        self._prober.allow(float("inf"))
        with contextlib.suppress(CrashError):
            place: str | None = self._prober.ask("place_of_fake_code", call)
            return place
        return None
