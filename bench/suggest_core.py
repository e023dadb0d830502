"""For how many of aten's functional `core` ops `suggest` writes an exact kernel from one example.

Usage: suggest_core.py [--show] [GLOB...]

The example and the calls that judge the kernel come from the command's generator, with different seeds.
"""

import fnmatch
import json
import subprocess
import sys
import time
from typing import Any

import torch

from fakecheck.calls import find_op
from fakecheck.command import native_command
from fakecheck.engine import Engine
from fakecheck.search.call import Call
from fakecheck.search.prober import Prober
from fakecheck.search.repro import python_of
from fakecheck.search.samples import from_sample, outline_of
from fakecheck.search.trial import Trial
from fakecheck.suggesting.api import suggestion_for

SAMPLES = 10


def core_ops() -> list[Any]:
    ops = [find_op(name) for name in sorted(torch._C._dispatch_get_all_op_names()) if name.startswith("aten::")]
    return [op for op in ops if torch.Tag.core in op.tags and not op._schema.is_mutable]


def generated(ops: list[Any], seed: int) -> dict[str, list[Call]]:
    """Those with strided tensors that aren't quantized, in every dtype."""
    selection = [word for op in ops for word in ("--op", f"{op._schema.name}.{op._overloadname}")]
    command = [str(native_command()), "samples", *selection, "--samples", str(SAMPLES), "--seed", str(seed)]
    calls: dict[str, list[Call]] = {op.name(): [] for op in ops}
    for sample in map(json.loads, subprocess.check_output(command).splitlines()):
        if not any("parts" in spec or spec["dtype"].startswith(("q", "f4")) for spec in sample["tensors"]):
            try:
                calls[sample["op"]].append(from_sample(sample))
            except (TypeError, LookupError, RuntimeError):  # invalid on purpose, in a way that Python can't express
                continue
    return calls


def plainness(call: Call) -> tuple[bool, ...]:
    """How much it is like a call in a unit test."""
    specs = [spec for _, spec in call.tensors]
    return (
        not call.is_empty,
        all(spec.dtype in (torch.float32, torch.int64, torch.bool) for spec in specs),
        all(spec.dtype == torch.float32 for spec in specs[:1]),
        all(len(spec.sizes) > 1 for spec in specs[:1]),
        all(spec.sizes for spec in specs),
        all(size > 1 for spec in specs for size in spec.sizes),
    )


def verdict(op: Any, examples: list[Call], fresh: list[Call], engine: Engine) -> tuple[bool, str, str]:
    """Whether it is exact, the counts, and the details."""
    with Prober(Trial(op), examples + fresh, with_fake=False) as prober:
        example = next(filter(prober.takes, sorted(examples, key=plainness, reverse=True)), None)
        if example is None:
            return False, "no example", ""
        source = suggestion_for(op, [example]).body
        valid = list(filter(prober.takes, fresh))
        wrong = []
        for call in valid:
            answer = prober.answer("both", call, False, source)
            assert answer.fake is not None
            compared = engine.compare(outline_of(op, call), answer.real, answer.fake)
            if compared["kinds"]:
                wrong.append("\n".join([*python_of(op, call.filled(1)), compared["real"], compared["subject"]]))
    details = source[source.index("def fake") :] + "\n".join(sorted(wrong, key=len)[:1])
    return bool(valid) and not wrong, f"wrong for {len(wrong)} of {len(valid)}", details


def main() -> None:
    globs = [word for word in sys.argv[1:] if word != "--show"] or ["*"]
    ops = [
        op for op in core_ops() if any(fnmatch.fnmatchcase(op.name().removeprefix("aten::"), each) for each in globs)
    ]
    examples, fresh = generated(ops, 1), generated(ops, 2)
    exact = 0
    with Engine() as engine:
        for op in ops:
            started = time.monotonic()
            is_exact, counts, details = verdict(op, examples[op.name()], fresh[op.name()], engine)
            exact += is_exact
            print(
                "exact" if is_exact else "WRONG", op.name(), counts, f"{time.monotonic() - started:.1f} s", flush=True
            )
            if "--show" in sys.argv and not is_exact:
                print(details)
    print(f"exact for {exact} of {len(ops)} overloads ({exact / len(ops):.0%})")


if __name__ == "__main__":
    main()
