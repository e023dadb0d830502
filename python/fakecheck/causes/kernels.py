"""The Python functions that PyTorch has registered to answer an op without data."""

import dataclasses
import functools
import linecache
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import torch
from torch import _decomp
from torch._library import simple_registry
from torch._subclasses import fake_impls

from fakecheck.codec import Json

_PACKAGES = Path(torch.__file__).parents[1]


@dataclasses.dataclass(frozen=True)
class Kernel:
    what: str
    function: Callable[..., Any]  # as it is registered, with its decorators

    @property
    def codes(self) -> list[CodeType]:
        """Of its decorators, from the outside in, and then its own."""
        found: list[CodeType] = []
        function: Any = self.function
        while function is not None and len(found) < 32:
            if hasattr(function, "__code__"):
                found.append(function.__code__)
            function = getattr(function, "__wrapped__", getattr(function, "func", None))
        return found


def _registered(op: Any) -> Iterator[tuple[str, Any]]:
    holder = getattr(simple_registry.singleton.find(op.name()), "fake_impl", None)
    yield "fake impl", getattr(holder, "kernel", None) and holder.kernel.func  # type: ignore[union-attr]
    yield "fake impl", fake_impls.op_implementations_dict.get(op)
    for applies, function in fake_impls.op_implementations_checks:
        if function.__name__ != "dispatch_to_op_implementations_dict" and applies(op):
            yield "fake impl", function
    yield "fake impl", fake_impls.get_fast_op_impls().get(op)
    yield "Python meta", getattr(op, "prim_meta_impl", None)
    yield "Python meta", _decomp.meta_table.get(op)
    yield "decomposition", _decomp.decomposition_table.get(op)
    yield "decomposition", op.py_kernels.get(torch._C.DispatchKey.CompositeImplicitAutograd)
    yield "Python meta", op.py_kernels.get(torch._C.DispatchKey.Meta)


def kernels_of(op: Any) -> list[Kernel]:
    """Which of them answers depends on the call."""
    kernels = (Kernel(what, function) for what, function in _registered(op) if function is not None)
    # Those of `torch.library` hide the user's function in a closure.
    return [each for each in kernels if each.codes and not re.search(r"/torch/_?library", each.codes[-1].co_filename)]


def is_torchs(file: str) -> bool:
    return file.startswith(f"{_PACKAGES}/torch/")


def short_path(file: str) -> str:
    """As in a checkout of the package, or from the current folder."""
    path = Path(file)
    return str(next((path.relative_to(root) for root in (_PACKAGES, Path.cwd()) if path.is_relative_to(root)), path))


@functools.cache
def outermost_name(code: CodeType) -> str:
    """Of the definition at the top of its file that holds the function."""
    for line in reversed(linecache.getlines(code.co_filename)[: _line_of(code)]):
        if match := re.match(r"(?:def|class) (\w+)", line):
            return match[1]
        if re.match(r"[\w@]", line):
            break
    return code.co_name


def _line_of(code: CodeType) -> int:
    """That of `def`, after any decorators."""
    lines = linecache.getlines(code.co_filename)
    numbers = range(code.co_firstlineno, len(lines) + 1) if code.co_name != "<lambda>" else ()
    return next((n for n in numbers if lines[n - 1].lstrip().startswith("def ")), code.co_firstlineno)


def place_of(what: str, code: CodeType) -> Json:
    outer = outermost_name(code)
    name = outer if outer == code.co_name else f"{outer}.{code.co_name}"
    return {"what": what, "name": name, "where": f"{short_path(code.co_filename)}:{_line_of(code)}"}
