"""The test item of one op."""

import contextlib
import enum
from typing import Any

import pytest

from fakecheck.calls import find_op
from fakecheck.checking.api import explained
from fakecheck.checking.checker import Checker, Options
from fakecheck.checking.findings import Finding, Outcome
from fakecheck.codec import Json, MalformedError
from fakecheck.recorder import UnrecordableError
from fakecheck.search.call import Call
from fakecheck.search.guesses import NoValidCallError
from fakecheck.search.learning import learned_examples
from fakecheck.search.prober import InvalidExampleError
from fakecheck.search.samples import dtype_of, from_sample, to_sample

_MOST_SAVED_ELEMENTS = 1 << 20


class Verdict(enum.IntEnum):
    """Where several of xdist's workers checked an op, the highest stands."""

    SKIPPED = 0
    PASSED = 1
    STALE = 2
    LISTED = 3
    FAILED = 4


def _op_of(line: Json) -> str:
    """A list may have `myops.scale.default` for `myops::scale`."""
    name: str = line["op"].removeprefix("torch.ops.").removesuffix(".default")
    return name if "::" in name else name.replace(".", "::", 1)


def _lists(line: Json, finding: Finding) -> bool:
    return finding.kind in line["kinds"] and dtype_of(finding.call) in line["dtypes"]


def _samples(op: Any, calls: list[Call]) -> list[Json]:
    samples = []
    for call in calls:
        with contextlib.suppress(UnrecordableError):
            samples += [to_sample(op, call)] if call.elements <= _MOST_SAVED_ELEMENTS else []
    return samples


def _calls(samples: list[Json]) -> list[Call]:
    """Without those that the op's schema no longer takes."""
    calls = []
    for sample in samples:
        with contextlib.suppress(TypeError):
            calls.append(from_sample(sample))
    return calls


class OpItem(pytest.Item):
    """`saved` has the `examples` and `failures` of the last run, and after `runtest` those of this one."""

    def __init__(self, *, op_name: str, examples: list[Call], saved: Json, lines: list[Json], **node: Any) -> None:
        name = f"check[{op_name}]"
        super().__init__(name=name, nodeid=f"fakecheck::{name}", **node)
        self.extra_keyword_matches.add("fakecheck")
        self.op_name, self.saved, self._examples = op_name, saved, examples
        self._lines = [line for line in lines if _op_of(line) == op_name]
        self.verdict, self.summary = Verdict.SKIPPED, ""

    def reportinfo(self) -> tuple[str, int, str]:
        return "fakecheck", 0, self.name

    def runtest(self) -> None:
        for line in self._lines:
            if line["action"] in ("never", "unchecked"):
                pytest.skip(f"line {line['number']} of the list says {line['action']}. {line['comment']}")
        self.verdict = Verdict.FAILED
        try:
            self._check(find_op.__wrapped__(self.op_name))
        except MalformedError:
            self.verdict = Verdict.SKIPPED
            pytest.skip("the op was removed again before the tests ended")
        except (InvalidExampleError, NoValidCallError) as error:
            raise pytest.fail.Exception(f"no call of it is valid outside its test: {error}", pytrace=False) from None

    def _check(self, op: Any) -> None:
        failures = _calls(self.saved.get("failures", []))
        others = [] if self._examples else _calls(self.saved.get("examples", [])) or learned_examples(op)
        options = Options(valid_only=not self.config.getoption("fakecheck_invalid"))
        with Checker(op, self._examples, others, options, failures) as checker:
            outcome = checker.run()
            new = [each for each in outcome.findings if not any(_lists(line, each) for line in self._lines)]
            shown = checker.smallest(new)
        self.summary = outcome.summary()
        self.saved = {
            "examples": _samples(op, (self._examples + others)[:1]),
            "failures": _samples(op, [finding.call for finding in shown]),
        }
        if shown:
            message = explained(outcome, shown, self._examples + others)
            pytest.fail(f"{message}\n\n{self._lines_to_accept(new, shown)}", pytrace=False)
        self._judge_lines(outcome)

    def _lines_to_accept(self, new: list[Finding], shown: list[Finding]) -> str:
        lines = ["To accept this, add to the list that --fakecheck-expect names:"]
        for kind in dict.fromkeys(finding.kind for finding in shown):
            dtypes = sorted({dtype_of(finding.call) for finding in new if finding.kind == kind})
            lines.append(f"    skip {self.op_name} {{{', '.join(dtypes)}}} {kind}")
        return "\n".join(lines)

    def _judge_lines(self, outcome: Outcome) -> None:
        used = [line for line in self._lines if any(_lists(line, finding) for finding in outcome.findings)]
        for line in self._lines:
            was_tried = outcome.is_finished and outcome.dtypes & set(line["dtypes"])
            if line not in used and line["action"] != "flaky" and was_tried:
                self.verdict = Verdict.STALE
                pytest.fail(f"{self.op_name} no longer needs line {line['number']} of the list", pytrace=False)
        self.verdict = Verdict.LISTED if used else Verdict.PASSED
        if used:
            pytest.xfail(used[0]["comment"] or f"line {used[0]['number']} of the list")
