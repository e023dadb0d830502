"""Prints a Markdown table for each section of the benchmark. bench/run builds what it needs, and starts it."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import llama
import peers

import fakecheck
from fakecheck.command import native_command

Row = tuple[str, ...]
SELECTION = ("--dtype", "f32,i64")


@dataclass
class Timing:
    output: str
    wall: float
    cpu: float  # of the process and all that it started
    megabytes: float  # of the largest of those


class Bench:
    def __init__(self, binaries: Path, folder: Path, programs: list[Path]) -> None:
        self.binaries, self.folder, self.given_programs = binaries, folder, programs

    def timed(self, *args: object, command: str = "fakecheck") -> Timing:
        words = [str(native_command() if command == "fakecheck" else self.binaries / command), *map(str, args)]
        measured = [sys.executable, str(Path(__file__).with_name("usage.py")), "usage", *words]
        output = subprocess.check_output(measured, cwd=self.folder, stderr=subprocess.DEVNULL, text=True)
        code, *figures = json.loads((self.folder / "usage").read_text())
        if code not in (0, 1):
            raise SystemExit(f"{' '.join(words)} failed")
        return Timing(output, *figures)

    def best(self, *args: object) -> Timing:
        return min((self.timed(*args) for _ in range(3)), key=lambda timing: timing.wall)

    def programs(self) -> list[Path]:
        if not self.given_programs:
            self.timed(self.folder, command="bench_models")
        return self.given_programs or sorted(self.folder.glob("*.*.jsonl"))

    def valid_samples(self, run: Timing, *selection: object) -> list[str]:
        settings = dict(setting.split("=") for setting in json.loads(run.output)["run"]["settings"].split())
        path = self.folder / "samples"
        path.write_text(self.timed("samples", *selection, "--samples", settings["samples"]).output)
        answers = self.timed("observe", "--subject", "real", path).output.splitlines()
        return [
            line for line, answer in zip(path.read_text().splitlines(), answers, strict=True) if '"outputs":' in answer
        ]


def single_ops(bench: Bench) -> Iterator[Row]:
    options = (
        "--benchmark_format=json",
        "--benchmark_repetitions=7",
        "--benchmark_min_time=0.1s",
        "--benchmark_enable_random_interleaving",
    )
    runs = json.loads(bench.timed(*options, command="bench_ops").output)["benchmarks"]
    medians = {run["run_name"]: run["cpu_time"] for run in runs if run.get("aggregate_name") == "median"}
    yield "op", "ns", "of LibTorch's Meta `add`"
    for name, nanoseconds in sorted(medians.items()):
        yield name.replace("_", " "), f"{nanoseconds:.0f}", f"{nanoseconds / medians['meta_add']:.2f}"


def programs(bench: Bench) -> Iterator[Row]:
    yield "program", "calls", "fakecheck, µs a call", *(f"{name}, µs (ratio)" for name in peers.MODES)
    for path in bench.programs():
        program = json.loads(path.read_text())
        calls = len(program["calls"])
        for symbolic in (False, True) if ".eval" in path.name else (False,):
            command = ("propagate", path, *(("--dynamic", "0:0") if symbolic else ()), "--repeat")
            rounds = (400_000 if symbolic else 2_000_000) // calls
            ours = (bench.timed(*command, rounds + 1).cpu - bench.timed(*command, 1).cpu) / (rounds * calls)
            theirs = [peers.fake_tensor_seconds(mode, program, symbolic) for mode in peers.MODES.values()]
            name = path.stem + (", symbolic batch" if symbolic else "")
            yield name, str(calls), f"{ours * 1e6:.2f}", *(f"{each * 1e6:.1f} ({each / ours:.0f})" for each in theirs)


def from_python(_bench: Bench) -> Iterator[Row]:
    ours = llama.step_seconds(fakecheck.fake_mode())
    yield "a training step of Llama 3 8B", "ms", "ratio"
    yield "`fakecheck.fake_mode`", f"{ours * 1e3:.0f}", ""
    for name, mode in peers.MODES.items():
        theirs = llama.step_seconds(mode())
        yield name, f"{theirs * 1e3:.0f}", f"{theirs / ours:.1f}"


def rate(bench: Bench) -> Iterator[Row]:
    def run(jobs: int) -> Timing:
        return bench.timed("run", *SELECTION, "--jobs", jobs, "--json", "-")

    first = run(2)
    valid = json.loads(first.output)["totals"]["valid"]
    dense = [line for line in bench.valid_samples(first, *SELECTION) if '"parts"' not in line]
    samples = [json.loads(line) for line in random.Random(0).sample(dense, 4000)]
    # They take turns, so that a busy spell of the machine slows all three. Our runs are short, and vary more.
    pairs: list[tuple[float, float]] = []
    peer: list[float] = []
    for _ in range(5):
        pairs += [(valid / run(1).wall, valid / run(2).wall) for _ in range(4)]
        peer.append(1 / peers.cross_ref_seconds(samples))
    one, two = map(statistics.median, zip(*pairs, strict=True))
    theirs = statistics.median(peer)
    yield "checker", "valid samples a second", "ratio"
    yield "`CrossRefFakeMode`", f"{theirs:,.0f}", ""
    yield "`run --jobs 1`, start to finish", f"{one:,.0f}", f"{one / theirs:.0f} times that"
    yield "`run --jobs 2`", f"{two:,.0f}", f"{two / one:.2f} times one job"


def python_rate(bench: Bench) -> Iterator[Row]:
    selection = (*SELECTION, "--samples", "20")
    python = ("run", "--subject", "python", "--no-expect", "--failures", "", "--json", "-")
    run = bench.timed(*python, *selection, "--shard", "1/4", "--jobs", 1)
    results = json.loads(run.output)
    (bench.folder / "ops").write_text("\n".join(op["op"] for op in results["ops"]))
    dense = [line for line in bench.valid_samples(run, *SELECTION, "--op", "@ops") if '"parts"' not in line]
    theirs = 1 / peers.cross_ref_seconds([json.loads(line) for line in random.Random(0).sample(dense, 4000)])
    yield "checker", "a second", "ratio"
    yield "`CrossRefFakeMode`, valid samples", f"{theirs:,.0f}", ""
    for name, key in (("valid samples", "valid"), ("all samples", "samples")):
        ours = results["totals"][key] / run.wall
        yield f"`run --subject python --no-expect --jobs 1`, {name}", f"{ours:,.0f}", f"{ours / theirs:.2f} times that"


def python_start(bench: Bench) -> Iterator[Row]:
    one_op = ("run", "--subject", "python", "--no-expect", "--failures", "", "--op", "channel_shuffle")
    importing = min(bench.timed("-c", "import torch", command=sys.executable).wall for _ in range(3))
    yield "command", "seconds", "of `import torch`"
    yield "`python -c 'import torch'`", f"{importing:.2f}", ""
    for name, dtypes in (("in f32", ("--dtype", "f32")), ("in every dtype", ())):
        seconds = bench.best(*one_op, *dtypes).wall
        yield f"`run --subject python --op channel_shuffle`, {name}", f"{seconds:.2f}", f"{seconds / importing:.2f}"


def gate(bench: Bench) -> Iterator[Row]:
    whole, single = bench.timed("run", "--json", "-"), bench.best("run", "--op", "aten::add.Tensor", "--json", "-")
    calls = (
        {key: sample.get(key) for key in ("op", "tensors", "args", "kwargs")}
        for sample in map(json.loads, bench.valid_samples(whole))
    )
    distinct = len({hash(json.dumps(call)) for call in calls})
    yield "command", "valid samples", "seconds", "largest process, MB"
    for name, timing, remark in (
        ("run", whole, f" ({distinct:,} distinct)"),
        ("run --op aten::add.Tensor", single, ""),
    ):
        yield (
            f"`{name}`",
            f"{json.loads(timing.output)['totals']['valid']:,}{remark}",
            f"{timing.wall:.1f}",
            f"{timing.megabytes:.0f}",
        )


def scaling(bench: Bench) -> Iterator[Row]:
    def samples(times: int) -> Timing:
        return bench.timed(
            "run",
            "--op",
            "add*",
            "--op",
            "s[ou]*",
            *SELECTION,
            "--samples",
            150 * times,
            "--no-expect",
            "--failures",
            "",
        )

    def program(times: int) -> Timing:
        calls = [{"op": "aten::relu", "args": [{"r": [i - 1, 0]} if i else {"t": 0}]} for i in range(40_000 * times)]
        (bench.folder / "long").write_text(json.dumps({"tensors": [{"dtype": "f32", "sizes": [2]}], "calls": calls}))
        return bench.timed("propagate", "long")

    def lines(times: int) -> Timing:
        (bench.folder / "list").write_text(
            "".join(f"xfail other::op{i} {{f32}} sizes\n" for i in range(40_000 * times))
        )
        return bench.timed("regen", "--op", "relu", "--expect", "list", "--check")

    yield "ten times the", "times the CPU time", "largest process, MB"
    for name, measure in (("samples", samples), ("calls of a program", program), ("lines of a list", lines)):
        small, large = measure(1), measure(10)
        yield name, f"{large.cpu / small.cpu:.1f}", f"{small.megabytes:.0f} to {large.megabytes:.0f}"


SECTIONS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    section.__name__: section
    for section in (single_ops, programs, from_python, rate, python_rate, python_start, gate, scaling)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run")
    parser.add_argument("binaries", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--only", action="append", choices=SECTIONS)
    parser.add_argument("programs", nargs="*", type=Path, help="programs to measure in place of our own")
    options = parser.parse_intermixed_args()
    # LibTorch warns of many of the samples on standard error. Python's own messages keep a copy of it.
    sys.stderr = os.fdopen(os.dup(2), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.binaries, Path(folder), [path.resolve() for path in options.programs])
        for name in options.only or SECTIONS:
            heading, *rows = SECTIONS[name](bench)
            print(
                *("| " + " | ".join(row) + " |" for row in (heading, ("---",) * len(heading), *rows)),
                "",
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
