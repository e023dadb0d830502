"""`fakecheck.check` beside `torch.library.opcheck` on the tests' planted ops: what each finds, and how fast."""

import runpy
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import fakecheck


def fails(tool: Callable[..., Any], op: Any, args: Any) -> bool:
    try:
        tool(op, args)
    except Exception:
        return True
    return False


def with_grad(op: Any, args: Any) -> Any:
    """opcheck runs a backward only for inputs that require grad."""
    return [arg.clone().requires_grad_() for arg in args] if op._backward_fn else args


def main() -> None:
    planted = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "python" / "planted_ops.py"))
    buggy, correct = planted["BUGGY"], planted["CORRECT"]
    tools = {"fakecheck.check": fakecheck.check, "torch.library.opcheck": torch.library.opcheck}
    print("| | bugs found | correct ops failed | first call, s | median of correct ops, s |\n|---|---|---|---|---|")
    for name, tool in tools.items():
        seconds: list[float] = []
        failed = 0
        for op, args in [correct["matmul"], *correct.values()]:
            started = time.perf_counter()
            failed += fails(tool, op, with_grad(op, args)) and bool(seconds)
            seconds.append(time.perf_counter() - started)
        found = sum(fails(tool, op, with_grad(op, args)) for op, args, _ in buggy.values())
        counts = f"{found} of {len(buggy)} | {failed} of {len(correct)}"
        print(f"| `{name}` | {counts} | {seconds[0]:.2f} | {statistics.median(seconds[1:]):.2f} |", flush=True)


if __name__ == "__main__":
    main()
