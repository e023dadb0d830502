"""Writes docs/findings.md: the faults that the Python subjects show, grouped by cause.

Usage: findings.py FAKECHECK RESULTS.json... > docs/findings.md

The results come from `fakecheck run --subject python --no-expect --json FILE`, and the same for python-meta. Each
fault's repro is run in plain torch, and one that doesn't show its fault there is left off the page and named.
"""

import collections
import contextlib
import dataclasses
import io
import json
import logging
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# A refusal is honest, and PyTorch's meta kernels don't promise to reject a dtype. A crash can't be run from here.
NOT_FAULTS = ("refused", "unsupported-dtype", "crash")
SUBJECTS = {"python": "FakeTensorMode", "python-meta": 'device="meta"'}
WRONG = {
    "sizes": "Wrong sizes", "rank": "Wrong sizes", "strides": "Wrong strides", "offset": "Wrong storage offset",
    "dtype": "Wrong dtype", "device": "Wrong device", "conj": "Wrong conj or neg bit", "neg": "Wrong conj or neg bit",
    "alias": "Wrong aliasing", "identity": "Wrong aliasing", "input-metadata": "Wrong change to an input",
    "output-count": "Wrong outputs", "presence": "Wrong outputs", "value": "Wrong value", "layout": "Wrong sparse layout",
    "quantization": "Wrong quantization", "cache": "A cached answer differs",
    "spurious-error": "A valid call is rejected", "missing-error": "An invalid call is accepted",
}  # fmt: skip


def is_row_major(tensor: Json) -> bool:
    return "strides" not in tensor


def writes_out(sample: Json) -> bool:
    return any('"t"' in json.dumps(value) for value in sample.get("kwargs", {}).values())


# Shrinking removes whatever a fault doesn't need, so what is left in the smallest sample points at the cause.
TRIGGERS: list[tuple[str, Callable[[Json], bool]]] = [
    ("a sparse input", lambda sample: any("parts" in t for t in sample["tensors"])),
    ("a conj or neg input", lambda sample: any(t.get("conj") or t.get("neg") for t in sample["tensors"])),
    ("tensors that share memory", lambda sample: any("storage" in t for t in sample["tensors"])),
    ("an `out=` tensor", writes_out),
    ("an empty input", lambda sample: any(0 in t["sizes"] for t in sample["tensors"])),
    ("an input that is not row-major", lambda sample: not all(map(is_row_major, sample["tensors"]))),
    ("a 0-dim input", lambda sample: any(not t["sizes"] for t in sample["tensors"])),
    ("plain inputs", lambda sample: True),
]


@dataclasses.dataclass
class Fault:
    subject: str
    kind: str
    sample: Json
    call: str = ""
    real: str = ""
    answer: str = ""
    repro: str = ""

    @property
    def overload(self) -> str:
        return str(self.sample["op"]).removeprefix("aten::")

    @property
    def cause(self) -> str:
        return f"{WRONG[self.kind]}, with {next(name for name, applies in TRIGGERS if applies(self.sample))}"


def replay(fakecheck: str, faults: list[Fault], *options: str) -> str:
    samples = "".join(json.dumps(fault.sample) + "\n" for fault in faults)
    command = [fakecheck, "replay", "--subject", faults[0].subject, *options, "-"]
    done = subprocess.run(command, input=samples, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return done.stdout


def faults_in(fakecheck: str, results: Json) -> list[Fault]:
    failures = [failure for op in results["ops"] for failure in op.get("failures", ())]
    faults = [
        Fault(results["run"]["subject"], each["kind"], each["sample"])
        for each in failures
        if each["kind"] not in NOT_FAULTS
    ]
    explained = re.findall(r"^  sample +(.*)\n  real +(.*)\n  subject +(.*)$", replay(fakecheck, faults), re.MULTILINE)
    for fault, texts, repro in zip(
        faults, explained, replay(fakecheck, faults, "--emit", "python").split("\f\n"), strict=True
    ):
        fault.call, fault.real, fault.answer = texts
        fault.repro = repro
    return faults


def shows_in_plain_torch(fault: Fault) -> bool:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(fault.repro, {})
    except AssertionError as error:
        return not error.args and error.__traceback__.tb_next.tb_next is None  # type: ignore[union-attr]
    except Exception:
        return False
    return False


def cell(text: str) -> str:
    longest = 150
    shown = text if len(text) <= longest else text[: longest - 1] + "…"
    return "`" + shown.replace("`", "'").replace("|", "\\|") + "`"


def family(fault: Fault) -> str:
    return fault.overload.partition(".")[0].rstrip("_")


def section(cause: str, faults: list[Fault]) -> Iterator[str]:
    faults.sort(key=lambda fault: (len(fault.call), fault.call, fault.subject))
    by_family = collections.defaultdict(list)
    for fault in faults:
        by_family[family(fault)].append(fault)
    yield f"## {cause}\n\n```python\n{faults[0].repro}```\n"
    if faults[0].kind == "missing-error":
        yield "Also: " + ", ".join(f"`{name}`" for name in sorted(by_family)) + ".\n"
        return
    yield "| smallest call | real | subject | in | alike |\n|---|---|---|---|---|"
    for _, (first, *others) in sorted(by_family.items()):
        alike = sorted({other.overload for other in others} - {first.overload})
        yield f"| {cell(first.call)} | {cell(first.real)} | {cell(first.answer)} | {first.subject} | {', '.join(map(cell, alike))} |"
    yield ""


def page(version: str, faults: list[Fault]) -> Iterator[str]:
    yield f"# Faults found in torch {version}\n"
    yield "`scripts/findings` writes this page. Each row is the smallest call that shows a fault, in the notation of"
    yield "[formats.md](formats.md#notation), and its repro was run in plain torch. A section opens with the whole repro of its"
    yield "smallest row; `fakecheck run --subject SUBJECT --no-expect --op OP` and then `replay --emit python` give any other's."
    yield "The cause in a heading is inferred from what the smallest call still needs. Refusals, crashes and dtypes that only the"
    yield "real kernel rejects are in the lists, and not here.\n"
    yield "| subject | overloads with a wrong answer to a valid call | overloads that accept an invalid call |\n|---|---|---|"
    for subject, name in SUBJECTS.items():
        counts = [
            len({f.overload for f in faults if f.subject == subject and (f.kind == "missing-error") == invalid})
            for invalid in (False, True)
        ]
        yield f"| `{subject}` (`{name}`) | {counts[0]} | {counts[1]} |"
    yield ""
    by_cause = collections.defaultdict(list)
    for fault in faults:
        by_cause[fault.cause].append(fault)
    order = list(dict.fromkeys(WRONG.values()))
    for cause in sorted(by_cause, key=lambda cause: (order.index(cause.partition(", with")[0]), cause)):
        yield from section(cause, by_cause[cause])


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    fakecheck, *paths = sys.argv[1:]
    all_results = [json.loads(Path(path).read_text()) for path in paths]
    shown = []
    for fault in (fault for results in all_results for fault in faults_in(fakecheck, results)):
        if shows_in_plain_torch(fault):
            shown.append(fault)
        else:
            print(f"left off, as its repro doesn't show it: {fault.subject} {fault.kind} {fault.call}", file=sys.stderr)
    print("\n".join(page(all_results[0]["run"]["torch"], shown)).rstrip())


if __name__ == "__main__":
    main()
