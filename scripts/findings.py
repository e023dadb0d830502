"""Writes docs/findings.md from the results of two runs with --compile.

Usage: findings.py PAGE.md CPU.json CUDA.json

Each repro for the CPU is run again here, in a new process of plain torch. One that passes is left off, and named.
"""

import html
import itertools
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CPU_CAUSES, CUDA_CAUSES = 32, 8
GRAVE = ("wrong result", "error")
INTRODUCTION = """\
These are the [causes](causes.md) for which `FakeTensorMode` gives a wrong answer to a valid call, from the top of the
ranking. `scripts/findings` writes this page, from 5 samples of each overload and dtype; on dry CUDA, of f32, bf16 and
i64. A run's HTML or JSON report has all the causes. Calls are in the notation of [commands.md](commands.md#reports).
"""
CPU = "Each repro was run in a new process of plain torch, and fails there."
CUDA = """\
These have no cause of the same place and kind on the CPU. Each repro was run with `aot_eager` on the null driver of a
[dry run](cuda.md), and on no GPU. Inductor needs one, so it was not tried."""


def breaks_compile(cause: Json) -> bool:
    return any(cause.get("consequence", {}).get(backend) in GRAVE for backend in ("aot_eager", "inductor"))


def fails_in_plain_torch(cause: Json) -> bool:
    """In the compiled call or in the comparison, and not before."""
    repro = cause["consequence"]["repro"]
    done = subprocess.run([sys.executable, "-c", repro], capture_output=True, text=True, check=False)
    first = next(number for number, line in enumerate(repro.splitlines(), 1) if line.startswith("actual = "))
    lines = [int(number) for number in re.findall(r'File "<string>", line (\d+), in <module>', done.stderr)]
    if done.returncode == 0 or max(lines, default=0) < first:
        print(f"left off, as its repro doesn't fail: {cause['call']}", file=sys.stderr)
        return False
    return True


def confirmed(causes: list[Json], count: int) -> list[Json]:
    found: list[Json] = []
    waiting = iter(causes)
    with ThreadPoolExecutor(2) as pool:
        while batch := list(itertools.islice(waiting, count - len(found))):
            found += itertools.compress(batch, pool.map(fails_in_plain_torch, batch))
    return found


def code(text: str) -> str:
    longest = 160
    text = re.sub(r'"/[^"]*/', '"', text)  # the folder in which torch was built
    return f"<code>{html.escape(text if len(text) <= longest else text[: longest - 1] + '…', quote=False)}</code>"


def entry(number: int, cause: Json) -> Iterator[str]:
    place, consequence = cause["place"], cause["consequence"]
    effects = [f"{name}: {consequence[name]}" for name in ("aot_eager", "inductor") if consequence[name] != "unknown"]
    more = f" and {len(cause['ops']) - 1} more" if len(cause["ops"]) > 1 else ""
    where = f", {code(place['where'])}" if "where" in place else ""
    yield (
        f"<details><summary>{number}. {code(consequence['function'] or cause['ops'][0])}{more}: {cause['kind']} in "
        f"{html.escape(place['what'])} {code(place['name'])}{where}. <b>{', '.join(effects)}</b></summary>"
    )
    fake = cause["note"] or cause["subject"]
    yield f"{code(cause['call'])} gives {code(cause['real'])}, and the fake call {code(fake)}."
    yield f"\n```python\n{consequence['repro']}```\n</details>"


def counts_row(name: str, causes: list[Json]) -> str:
    wrong = [cause for cause in causes if cause["wrong_answer"]]
    breaking = list(filter(breaks_compile, wrong))
    public = [cause for cause in breaking if cause["consequence"]["access"] == "public"]
    overloads = {op for cause in wrong for op in cause["ops"]}
    quirks = sum(cause["quirk"] for cause in causes)
    return f"| {name} | {len(wrong)} | {len(overloads)} | {len(breaking)} | {len(public)} | {quirks} |"


def page(cpu: Json, cuda: Json) -> Iterator[str]:
    yield f"# Faults found in torch {cpu['run']['torch'].partition('+')[0]}\n"
    yield INTRODUCTION
    yield "| device | causes | overloads | break `torch.compile` | of those, from a public function | quirks, apart |"
    yield "|---|---|---|---|---|---|"
    yield counts_row("CPU", cpu["causes"])
    yield counts_row("dry CUDA", cuda["causes"])
    on_cpu = [(cause["place"], cause["kind"]) for cause in cpu["causes"]]
    only_cuda = [cause for cause in cuda["causes"] if (cause["place"], cause["kind"]) not in on_cpu]
    for title, method, causes in (
        ("On the CPU", CPU, confirmed(list(filter(breaks_compile, cpu["causes"])), CPU_CAUSES)),
        ("Only on CUDA", CUDA, list(filter(breaks_compile, only_cuda))[:CUDA_CAUSES]),
    ):
        yield f"\n## {title}\n\n{method}\n"
        for number, cause in enumerate(causes, 1):
            yield from entry(number, cause)


def main() -> None:
    target, *paths = map(Path, sys.argv[1:])
    cpu, cuda = (json.loads(path.read_text()) for path in paths)
    target.write_text("\n".join(page(cpu, cuda)) + "\n")


if __name__ == "__main__":
    main()
