"""`fakecheck check` and `fakecheck suggest`, which the command hands to the Python that has the ops."""

import argparse
import collections
import fnmatch
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fakecheck.worker import explained as explained_error
from fakecheck.worker import import_module

if TYPE_CHECKING:
    from fakecheck.search.call import Call

_PURPOSES = {
    "check": "Checks custom ops' fake kernels, schemas and backward. Exits 1 for a fault, or an op with no valid call.",
    "suggest": "Prints a fake kernel for each op, inferred from its real kernel. Exits 1 if one is not exact.",
}


class _UsageError(Exception):
    pass


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fakecheck")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in _PURPOSES.items():
        command = commands.add_parser(name, description=purpose)
        add = command.add_argument
        add("--import", dest="modules", action="append", default=[], metavar="MODULE", help="a module or .py file")
        add("--load", action="append", default=[], metavar="LIB.so", help="a library that registers ops")
        add("--op", action="append", default=[], metavar="GLOB", help="default: the examples' ops, or all custom ops")
        add("--examples", metavar="FILE", help="calls from fakecheck.record. Without any, a valid call is searched for")
        add("--device", default="cpu", help="of the tensors")
        add("--python", metavar="PATH", help="the interpreter that has your torch and your package")
    commands.choices["check"].add_argument(
        "--invalid", action="store_true", help="fake kernels must reject invalid calls"
    )
    return parser


def _load(options: argparse.Namespace) -> None:
    import torch

    sys.path.insert(0, os.getcwd())
    loads = [("--load", torch.ops.load_library, each) for each in options.load]
    for option, load, value in loads + [("--import", import_module, each) for each in options.modules]:
        try:
            load(value)
        except (Exception, SystemExit) as error:
            raise _UsageError(f"{option} {value} failed: {explained_error(error)}") from None


def _examples(options: argparse.Namespace) -> dict[str, list["Call"]]:
    from fakecheck.codec import MalformedError
    from fakecheck.search.samples import from_sample

    found = collections.defaultdict(list)
    try:
        text = Path(options.examples).read_text(encoding="utf-8-sig") if options.examples else ""
    except (OSError, UnicodeError) as error:
        raise _UsageError(f"--examples {options.examples}: {error}") from None
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                sample = json.loads(line)
                found[sample["op"].removesuffix(".default")].append(from_sample(sample, options.device))
        except (MalformedError, ValueError, LookupError, TypeError, RuntimeError) as error:
            raise _UsageError(f"{options.examples}:{number}: {type(error).__name__}: {error}") from None
    return found


def _selection(options: argparse.Namespace, with_examples: list[str]) -> list[Any]:
    from fakecheck.calls import find_op
    from fakecheck.search.overloads import is_users, op_names

    known = op_names()
    names = (
        [] if options.op else [name for name in known if (name in with_examples if with_examples else is_users(name))]
    )
    for glob in options.op:
        matches = [name for name in known if any(fnmatch.fnmatchcase(name, each) for each in (glob, f"{glob}.*"))]
        if not matches:
            raise _UsageError(
                f"--op {glob} matches no op. Name its module with --import, and the op as namespace::name"
            )
        names += matches
    if not names:
        raise _UsageError("there is no custom op to check. Name its module with --import, or its library with --load")
    return [find_op(name) for name in dict.fromkeys(names)]


def _by_device(ops: list[Any], device: str) -> tuple[list[Any], list[str]]:
    """Those that have a kernel for the device, and the names of the others."""
    import torch

    from fakecheck.search.overloads import has_kernel

    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise _UsageError(f"--device {device}: {error}") from None
    here = [op for op in ops if has_kernel(op, device)]
    if not here:
        raise _UsageError(f"no selected op has a kernel for {device}")
    return here, [op.name() for op in ops if op not in here]


def _check(op: Any, examples: list["Call"], learned: list["Call"], options: argparse.Namespace) -> bool:
    from fakecheck.checking.api import explained
    from fakecheck.checking.checker import Checker, Options

    with Checker(op, examples, learned, Options(valid_only=not options.invalid)) as checker:
        outcome = checker.run()
        shown = checker.smallest(outcome.findings)
    print(
        f"FAIL {explained(outcome, shown, examples + learned)}\n" if shown else f"ok   {op.name()}: {outcome.summary()}"
    )
    return not shown


def _suggest(op: Any, examples: list["Call"], learned: list["Call"], _: argparse.Namespace) -> bool:
    from fakecheck.suggesting.api import suggestion_for

    suggestion = suggestion_for(op, examples + learned)
    print(f"# {op.name()}\n{suggestion.source(op)}")
    return not suggestion.wrong


def main() -> int:
    options = _parser().parse_args()
    try:
        _load(options)
        examples = _examples(options)
        ops, elsewhere = _by_device(_selection(options, list(examples)), options.device)
    except (_UsageError, ModuleNotFoundError) as error:
        print(f"fakecheck: {error}", file=sys.stderr)
        return 2
    from fakecheck.search.guesses import NoValidCallError
    from fakecheck.search.learning import learned_examples
    from fakecheck.search.prober import InvalidExampleError

    failed = 0
    for op in ops:
        try:
            given = examples.get(op.name(), [])
            learned = [] if given else learned_examples(op, options.device)
            failed += not (_check if options.command == "check" else _suggest)(op, given, learned, options)
        except (NoValidCallError, InvalidExampleError) as error:
            print(f"FAIL {op.name()}: {error}\n", file=sys.stdout if options.command == "check" else sys.stderr)
            failed += 1
        sys.stdout.flush()
    if elsewhere:
        print(f"# left out, with no kernel for {options.device}: {', '.join(elsewhere)}")
    if options.command == "check":
        print(f"{'FAILED' if failed else 'PASSED'}: {len(ops)} overloads, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
