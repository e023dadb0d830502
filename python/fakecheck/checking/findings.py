"""What a check finds, and how it reads."""

import inspect
import textwrap
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from fakecheck.search.call import Call
from fakecheck.search.repro import python_of

_HEADLINES = {
    "rank": "the fake kernel gives another number of dimensions",
    "sizes": "the fake kernel gives other sizes",
    "strides": "the fake kernel gives other strides",
    "dtype": "the fake kernel gives another dtype",
    "spurious-error": "the fake kernel raises on a valid call",
    "missing-error": "the fake kernel accepts an invalid call",
    "refused": "there is no fake answer",
    "crash": "the fake kernel crashes",
}


@dataclass
class Finding:
    """`rows` are labelled lines. `test` finds it again in a smaller call, and `after` is Python to follow the call."""

    kind: str
    call: Call
    rows: list[tuple[str, str]]
    headline: str = ""
    test: Callable[[Call], list["Finding"]] | None = None
    after: tuple[str, ...] = ()
    # The part of the check that found it.
    part: str = ""

    def __post_init__(self) -> None:
        self.headline = self.headline or _HEADLINES.get(self.kind, "the fake kernel gives another answer")

    def python(self, op: Any) -> list[str]:
        *inputs, call = python_of(op, self.call if self.after else self.call.without_grad())
        return [*inputs, f"out = {call}", *self.after] if self.after else [*inputs, call]


@dataclass
class Outcome:
    """`checked` and `left_out` count calls, by what was checked and by why nothing was."""

    op: Any
    findings: list[Finding] = field(default_factory=list)
    checked: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    # The dtypes, as lists name them, that had a valid call.
    dtypes: set[str] = field(default_factory=set)
    is_finished: bool = True
    # The fake kernel's file and line, if it is at fault.
    place: str | None = None

    def summary(self) -> str:
        text = "checked " + ", ".join(f"{count} {what}" for what, count in (+self.checked or self.checked).items())
        if left_out := +self.left_out:
            text += "; left out " + ", ".join(f"{count} {why}" for why, count in left_out.items())
        return text + "; stopped early for lack of time" * (not self.is_finished)


def place_of_fake_kernel(op: Any, watched: Callable[[], str | None]) -> str | None:
    """`watched` sees which code runs, as the dispatcher doesn't tell the function of a Meta kernel."""
    definition = torch._library.custom_ops.OPDEFS.get(op.name())
    kernel = torch._library.simple_registry.singleton.find(op.name()).fake_impl.kernel
    function = definition._abstract_fn if definition else kernel and kernel.func
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    if code and "torch/library.py" not in code.co_filename:
        return f"{code.co_filename}:{code.co_firstlineno}"
    if kernel and not definition:
        return str(kernel.source)
    if place := watched():
        return place
    registered = [line for line in torch._C._dispatch_dump(op.name()).splitlines() if line.startswith("Meta: ")]
    return None if definition or not registered else registered[0].partition("registered at ")[2].partition(" ")[0]


def message_of(outcome: Outcome, shown: list[Finding], suggestion: str | None = None) -> str:
    counts = Counter(finding.kind for finding in outcome.findings)
    parts = []
    for finding in shown:
        calls = f"{counts[finding.kind]} call{'s' * (counts[finding.kind] != 1)}"
        width = max(len(label) for label, _ in finding.rows)
        rows = [f"{label:{width}}  " + text.replace("\n", "\n" + " " * (width + 2)) for label, text in finding.rows]
        parts += [
            f"{outcome.op.name()}: {finding.headline} ({finding.kind}, {calls})",
            textwrap.indent("\n".join(finding.python(outcome.op)), "    "),
            textwrap.indent("\n".join(rows), "  "),
        ]
    if outcome.place:
        parts.append(f"The fake kernel is at {outcome.place}")
    if suggestion:
        parts += ["A fake kernel inferred from the real one:", textwrap.indent(suggestion.strip(), "    ")]
    return "\n\n".join([*parts, f"fakecheck {outcome.summary()}."])
