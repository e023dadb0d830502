"""A few different calls of each custom op, and the tests that made them."""

import collections
from collections.abc import Callable, Hashable
from typing import Any

import torch

from fakecheck.calls import FILE_OPS
from fakecheck.search.call import Call
from fakecheck.search.overloads import is_users

_MOST_CALLS = 4


def _outline(value: Any) -> object:
    """Calls that differ in sizes alone teach the same."""
    if isinstance(value, torch.Tensor):
        return value.dim(), value.dtype, value.device, value.numel() == 0, value.requires_grad
    if isinstance(value, (list, tuple)):
        return tuple(map(_outline, value[:1]))
    return value if isinstance(value, (bool, str, torch.dtype)) else type(value)


class Examples:
    def __init__(self) -> None:
        self._calls: dict[str, dict[Hashable, Call]] = collections.defaultdict(dict)
        # By op, the words by which -k selects the tests that called it.
        self.keywords: dict[str, set[str]] = collections.defaultdict(set)
        self.test_keywords: set[str] = set()

    def before(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Callable[[], None] | None:
        name = op.name()
        if not is_users(name) or op._schema.name in FILE_OPS:
            return None
        calls, outline = self._calls[name], (*map(_outline, args), *((key, _outline(kwargs[key])) for key in kwargs))
        try:
            call = Call.of(op, args, kwargs) if outline not in calls and len(calls) < _MOST_CALLS else None
        except (TypeError, LookupError):  # the call is about to say so itself
            return None

        def keep() -> None:
            self.keywords[name] |= self.test_keywords
            if call:
                calls[outline] = call

        return keep

    def of(self, name: str) -> list[Call]:
        """The first is the one to vary most."""
        return sorted(self._calls[name].values(), key=lambda call: call.is_empty)
