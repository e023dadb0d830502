"""What a call on fake tensors raises."""

import functools
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

import torch

from fakecheck.standard_library import is_standard

_LIBRARIES = (*(f"{Path(file).parent}/" for file in (torch.__file__, Path(__file__).parent)), "<frozen ")
_REAL_INPUT = "Convert it with Mode::from_real, or set Options::convert_real_inputs"


class FakeError(RuntimeError):
    """A call that the real kernel would reject too, unless it is of a subclass.

    `op` is the overload, and `where` the `file:line` of the nearest caller outside torch.
    """

    op = ""
    where = ""


class DataDependentError(FakeError):
    """The call is valid, but its answer depends on data."""


class UnsupportedOpError(FakeError):
    """Nothing knows the op's metadata."""


@functools.cache
def _class_for(kind: str) -> type[FakeError]:
    """Code that catches torch's IndexError or ValueError catches ours too."""
    for builtin in (IndexError, ValueError, TypeError, NotImplementedError):
        if kind == builtin.__name__:
            return type(f"Fake{kind}", (FakeError, builtin), {"__module__": "fakecheck"})
    return {"data": DataDependentError, "unsupported": UnsupportedOpError}.get(kind, FakeError)


def _is_users(file: str) -> bool:
    return not is_standard(file) and not file.startswith(_LIBRARIES)


def error_for(kind: str, op: str, message: str, frames: Iterable[tuple[FrameType, int]]) -> FakeError:
    """`frames` go outwards from the call."""
    places = (f"{frame.f_code.co_filename}:{line}" for frame, line in frames if _is_users(frame.f_code.co_filename))
    where = next(places, "")
    text = message.strip().replace(_REAL_INPUT, "Convert it with the mode's from_real")
    error = _class_for(kind)((text if op in text else f"{op}: {text}") + (f"\n  called at {where}" if where else ""))
    error.op, error.where = op, where
    return error


def fail(kind: str, op: str, message: str) -> None:
    raise error_for(kind, op, message, traceback.walk_stack(None))
