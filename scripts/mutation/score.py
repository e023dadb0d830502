"""Builds a copy of the checkout with switchable mutants in its rules, and runs the gates on a random draw of them."""

import argparse
import json
import os
import random
import subprocess
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sites import Site, sites_in, with_switches

ROOT = Path(__file__).parents[2]
COPY = ROOT / "build/mutants"
DEVICES = {"cpu": (), "cuda": ("--device", "cuda", "--dry")}
OBSERVE = "Observation LocalSubject::observe(const Sample& sample) {"
MOST_OPS = {"plain": 12, "thorough": 3}


@dataclass(frozen=True)
class Mutant:
    number: int
    site: Site
    place: str


def build() -> list[Mutant]:
    mutants: list[Mutant] = []
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).splitlines():
        content = (ROOT / name).read_bytes()
        if name.startswith("fake/rules/") and name.endswith(".cpp"):
            source = content.decode()
            sites = dict(enumerate(sites_in(source), len(mutants)))
            for number, site in sites.items():
                line = source.count("\n", 0, site.edits[0][0]) + 1
                mutants.append(Mutant(number, site, f"{name}:{line}"))
            content = with_switches(source, sites).encode()
        elif name == "harness/torch/local_subject.cpp":
            before, after = content.decode().split(OBSERVE)
            content = with_switches(f"{before}{OBSERVE} mutant::sample_op = sample.op;{after}", {}).encode()
        target = COPY / name
        if not target.exists() or target.read_bytes() != content:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
            target.chmod((ROOT / name).stat().st_mode)
    subprocess.run([COPY / "scripts/build", "release", "fakecheck"], check=True)
    return mutants


def gate(*options: str, seconds: int = 20, **environment: str) -> int:
    """The number of mismatches. A run that is stopped counts those of the overloads that it finished."""
    command = [
        "timeout",
        str(seconds),
        str(COPY / "build/bin/fakecheck"),
        "run",
        "--no-expect",
        "--failures",
        "",
        "--json",
        "-",
        *options,
    ]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(f"{' '.join(command)} failed: {done.stderr}")
    return int(json.loads(done.stdout)["totals"]["mismatched"])


unmutated = cache(gate)


class Survey:
    """The overloads that reach each site in a plain run, and whether its mutant would change a value there."""

    def __init__(self, device: str) -> None:
        path = COPY / f"build/survey.{device}"
        if not path.exists() or path.stat().st_mtime < (COPY / "build/lib/libfakecheck_fake.so").stat().st_mtime:
            unfinished = path.with_suffix(".part")
            unfinished.unlink(missing_ok=True)
            gate(*DEVICES[device], seconds=3600, MUTANT_SURVEY=str(unfinished))
            unfinished.replace(path)
        self.ops: defaultdict[int, dict[str, bool]] = defaultdict(dict)
        for site, differs, op in map(str.split, path.read_text().splitlines()):
            self.ops[int(site)][op] = self.ops[int(site)].get(op, False) or differs == "1"

    def concerned(self, mutant: Mutant, mode: str) -> list[str]:
        differs = self.ops[mutant.number]
        ops = sorted(op for op in differs if differs[op] or mode == "thorough")
        random.Random(mutant.number).shuffle(ops)
        return sorted(ops, key=lambda op: not differs[op])[: MOST_OPS[mode]]


def outcome_of(mutant: Mutant, surveys: dict[str, Survey]) -> str:
    for mode in MOST_OPS:
        for device, survey in surveys.items():
            # A thorough dry run is slow, so it is kept for the code that the CPU doesn't reach.
            if mode == "thorough" and device == "cuda" and surveys["cpu"].ops[mutant.number]:
                continue
            ops = survey.concerned(mutant, mode)
            options = (*DEVICES[device], "--jobs=1", *(f"--op={op}" for op in ops))
            options += ("--thorough", "--dtype=f32,bf16,f8e4m3fn") if mode == "thorough" else ()
            found = gate(*options, MUTANT=str(mutant.number)) if ops else 0
            if found > 0 and found > unmutated(*options, seconds=600):
                return mode
    differs = [each for survey in surveys.values() for each in survey.ops[mutant.number].values()]
    return "masked" if any(differs) else "unchanged" if differs else "unreached"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/mutate")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("numbers", nargs="*", type=int, help="these mutants in place of a random draw")
    options = parser.parse_args()
    mutants = build()
    surveys = {device: Survey(device) for device in DEVICES}
    shuffled = random.Random(options.seed).sample(mutants, len(mutants))
    drawn = [mutants[number] for number in options.numbers] or shuffled[: options.count]
    outcomes: Counter[str] = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        for mutant, outcome in zip(drawn, pool.map(lambda each: outcome_of(each, surveys), drawn), strict=True):
            print(
                f"{outcome:9} {mutant.number:4} {mutant.site.kind:6} {mutant.place}: {mutant.site.change}", flush=True
            )
            outcomes[outcome] += 1
    plain, thorough = outcomes["plain"], outcomes["plain"] + outcomes["thorough"]
    print(f"Of {len(drawn)} mutants out of {len(mutants)}, `run` kills {plain}, and `run --thorough` {thorough}.")


if __name__ == "__main__":
    main()
