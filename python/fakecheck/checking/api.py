"""`fakecheck.check`."""

from collections.abc import Sequence
from typing import Any

import torch

from fakecheck.checking.checker import PARTS, Checker, Options
from fakecheck.checking.findings import Finding, Outcome, message_of
from fakecheck.search.call import Call
from fakecheck.search.learning import learned_examples
from fakecheck.search.overloads import overload_of
from fakecheck.search.prober import InvalidExampleError
from fakecheck.suggesting.api import verified_source

_FIXED_BY_ANOTHER_KERNEL = {
    "rank", "sizes", "strides", "dtype", "output-count", "presence", "spurious-error", "refused", "specialised", "range"
}  # fmt: skip


class CheckError(AssertionError):
    """An op breaks its contract. `kinds` has the ways in which it does, as lists name them."""

    __module__ = "fakecheck"
    kinds: frozenset[str] = frozenset()


class _Results(dict[str, Any]):
    """As opcheck returns, with the counts as `summary`."""

    summary = ""


def explained(outcome: Outcome, shown: list[Finding], examples: list[Call]) -> str:
    wants_kernel = any(finding.kind in _FIXED_BY_ANOTHER_KERNEL and not finding.after for finding in shown)
    known = [finding.call for finding in shown]
    return message_of(outcome, shown, verified_source(outcome.op, examples, known) if wants_kernel else None)


def _error(message: str, findings: list[Finding]) -> CheckError:
    error = CheckError(message)
    error.kinds = frozenset(finding.kind for finding in findings)
    return error


def check(
    op: Any,
    args: Sequence[Any] | None = None,
    kwargs: dict[str, Any] | None = None,
    *,
    test_utils: str | Sequence[str] = PARTS,
    raise_exception: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
    valid_only: bool = True,
) -> dict[str, Any]:
    """Checks an op's fake kernel, schema and backward on many calls that it derives from this one.

    It takes and returns what `torch.library.opcheck` does, and raises CheckError for a fault. Without `args` and
    `kwargs` it looks for a valid call itself. With `valid_only=False`, the fake kernel must also reject exactly the
    calls that the real one does.
    """
    __tracebackhide__ = True  # for pytest
    overload = overload_of(op, args, kwargs)
    asked = (test_utils,) if isinstance(test_utils, str) else tuple(test_utils)
    parts = {name: name.replace("_static", "_dynamic") for name in asked}
    if unknown := [name for name, part in parts.items() if part not in PARTS]:
        raise ValueError(f"test_utils has {unknown[0]!r}, but takes only {', '.join(PARTS)}")
    with torch._C.DisableTorchFunction():
        is_given = args is not None or kwargs is not None
        examples = [Call.of(overload, args or (), kwargs or {})] if is_given else []
        learned = [] if is_given else learned_examples(overload)
        try:
            with Checker(
                overload, examples, learned, Options(tuple(parts.values()), valid_only, atol, rtol)
            ) as checker:
                outcome = checker.run()
                shown = checker.smallest(outcome.findings)
        except InvalidExampleError as error:
            if raise_exception:
                raise
            return dict.fromkeys(asked, error)
        if shown and raise_exception:
            raise _error(explained(outcome, shown, examples + learned), shown)
    results = _Results()
    results.summary = outcome.summary()
    for name, part in parts.items():
        own = [finding for finding in shown if finding.part == part]
        results[name] = _error(message_of(outcome, own), own) if own else "SUCCESS"
    return results
