"""Watches which Python functions run during a call."""

import contextlib
import dataclasses
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from fakecheck.causes.kernels import Kernel, is_torchs, kernels_of
from fakecheck.standard_library import is_standard

_CALL_OF_OP = torch._ops.OpOverload.__call__.__code__
_OURS = str(Path(__file__).parents[1])
# For these, it is enough to know which kernel starts.
_BY_START = ("missing-error", "unsupported-dtype", "refused", "device")


def _is_users(file: str) -> bool:
    is_library = re.search(r"/(sympy|mpmath|optree|torchgen)/|typing_extensions", file)
    return not (is_standard(file) or is_library or is_torchs(file) or file.startswith((_OURS, "<")))


def _python_meta_files(op: Any) -> list[str]:
    """Where its Meta kernel was registered, if Python did that."""
    return re.findall(r"(?m)^Meta: registered at (.*\.py):", torch._C._dispatch_dump(op.name()))


def _tensors_in(value: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(value) if isinstance(each, torch.Tensor)]


def _ids(tensors: list[torch.Tensor]) -> set[int]:
    return set(map(id, tensors))


@dataclasses.dataclass
class Run:
    """One call of a Python function."""

    frame: FrameType
    arguments: list[torch.Tensor]
    results: list[torch.Tensor] | None = None  # until it has ended
    helpers: list["Run"] = dataclasses.field(default_factory=list)  # in its file, and given all its tensors

    @staticmethod
    def of(frame: FrameType) -> "Run":
        return Run(frame, _tensors_in([frame.f_locals.get(name) for name in frame.f_code.co_varnames]))

    @property
    def maker(self) -> CodeType:
        """Its own code, or that of the helper whose results it only hands on."""
        made = _ids(self.results or []) - _ids(self.arguments)
        helper = next((each for each in self.helpers if made and made <= _ids(each.results or [])), None)
        return helper.maker if helper else self.frame.f_code


class Watch:
    """Finds the first of the op's kernels that runs, and doesn't leave the call to another."""

    def __init__(self, op: Any, kind: str) -> None:
        self._op = op
        self._stops_at_start = kind in _BY_START
        # A fake impl that calls the op again, on meta tensors, decides only the device and the aliasing.
        self._follows_fake_impl = kind not in ("device", "alias", "identity", "refused", "cache")
        # One from `Library.impl` or `custom_op` is in no table, or only inside a function of PyTorch's.
        self._has_users = op.namespace not in ("aten", "prims") or any(map(_is_users, _python_meta_files(op)))
        self._by_code = {kernel.codes[-1]: kernel for kernel in reversed(kernels_of(op))}
        self._open: list[Run] = []
        self.run: Run | None = None
        self.stack: list[CodeType] = []  # of the error, if the call raised

    @property
    def kernel(self) -> Kernel | None:
        """None for one of the user's that is in no table."""
        return self._by_code.get(self.run.frame.f_code) if self.run else None

    @property
    def unstarted(self) -> Kernel | None:
        """The Meta kernel, if Python has one that never started, as its parameters don't fit the schema."""
        function = self._op.py_kernels.get(torch._C.DispatchKey.Meta)
        if self.run or not function or not _python_meta_files(self._op):
            return None
        return self._by_code.get(Kernel("", function).codes[-1])

    @contextlib.contextmanager
    def watching(self, _inputs: list[torch.Tensor]) -> Iterator[None]:
        sys.setprofile(self._on_event)
        try:
            yield
        except Exception as error:
            self.stack = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
            raise
        finally:
            sys.setprofile(None)

    def _on_event(self, frame: FrameType, event: str, returned: Any) -> None:
        if event == "call":
            self._on_call(frame)
        elif event == "return" and self._open and frame is self._open[-1].frame:
            self._open.pop().results = _tensors_in(returned)
            if not self._open and returned is NotImplemented:
                self.run = None
            elif not self._open:
                sys.setprofile(None)

    def _on_call(self, frame: FrameType) -> None:
        code = frame.f_code
        if self.run and self._follows_fake_impl and (kernel := self.kernel) and kernel.what == "fake impl":
            calls_op = code is _CALL_OF_OP and frame.f_locals["self"] is self._op
            if calls_op or self._by_code.get(code, kernel) is not kernel:
                self.run, self._open = None, []
        if self.run:
            caller = self._open[-1]
            if frame.f_back is caller.frame and code.co_filename == caller.frame.f_code.co_filename:
                helper = Run.of(frame)
                if caller.arguments and _ids(caller.arguments) <= _ids(helper.arguments):
                    caller.helpers.append(helper)
                    self._open.append(helper)
        elif code in self._by_code or (self._has_users and _is_users(code.co_filename)):
            self.run = Run.of(frame)
            self._open = [self.run]
            if self._stops_at_start and self.kernel and self.kernel.what != "fake impl":
                raise RuntimeError("the rest of the call would tell nothing more")
