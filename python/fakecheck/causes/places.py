"""Finds the kernel that answers a call, by watching which Python functions run."""

import contextlib
import functools
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch
from torch._subclasses import fake_tensor

from fakecheck.calls import find_op
from fakecheck.causes.inner_calls import InnerCalls
from fakecheck.causes.kernels import Kernel, is_torchs, kernels_of, outermost_name, place_of
from fakecheck.codec import Json
from fakecheck.subjects import FakeSubject, Subject

_KEY = torch._C.DispatchKey
_COMPOSITES = (_KEY.CompositeExplicitAutogradNonFunctional, _KEY.CompositeExplicitAutograd)
# The decorators that make an `out=` or an in-place overload of a functional kernel.
_WRAPPERS = {"out_wrapper": "out= wrapper", "_make_inplace": "in-place wrapper"}
# Those that convert the inputs to the dtype of the computation.
_PROMOTERS = ("elementwise_type_promotion_wrapper", "type_casts")
_CALL_OF_OP = torch._ops.OpOverload.__call__.__code__
_OURS = str(Path(__file__).parents[1])
_INVALID = ("missing-error", "unsupported-dtype")


def _is_users(file: str) -> bool:
    is_standard = file.startswith(sysconfig.get_path("stdlib")) and "site-packages" not in file
    is_library = re.search(r"/(sympy|mpmath|optree|torchgen)/|typing_extensions", file)
    return not (is_standard or is_library or is_torchs(file) or file.startswith((_OURS, "<")))


def _python_meta_files(op: Any) -> list[str]:
    """Where its Meta kernel was registered, if Python did that."""
    return re.findall(r"(?m)^Meta: registered at (.*\.py):", torch._C._dispatch_dump(op.name()))


def _has_users_kernel(op: Any) -> bool:
    """One from `Library.impl` or `custom_op` is in no table, or only inside a function of PyTorch's."""
    return op.namespace not in ("aten", "prims") or any(map(_is_users, _python_meta_files(op)))


class _Watch:
    """The first of the op's kernels that runs, and doesn't leave the call to another."""

    def __init__(self, op: Any, kind: str) -> None:
        self._op = op
        self._needs_error = kind == "spurious-error"
        # A fake impl that calls the op again, on meta tensors, decides only the device and the aliasing.
        self._follows_fake_impl = kind not in ("device", "alias", "identity", "refused")
        self._has_users = _has_users_kernel(op)
        self._by_code = {kernel.codes[-1]: kernel for kernel in reversed(kernels_of(op))}
        self._frame: FrameType | None = None
        self.code: CodeType | None = None
        self.stack: list[CodeType] = []  # of the error, if the call raised

    @property
    def kernel(self) -> Kernel | None:
        return self._by_code.get(self.code) if self.code else None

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
        code = frame.f_code
        if event == "return" and frame is self._frame:
            self._frame = None
            self.code = None if returned is NotImplemented else self.code
        if event != "call":
            return
        if self._frame is not None and self._follows_fake_impl and self.kernel and self.kernel.what == "fake impl":
            calls_op = code is _CALL_OF_OP and frame.f_locals["self"] is self._op
            if calls_op or (code in self._by_code and code is not self.code):
                self.code = self._frame = None
        if self.code is None and (code in self._by_code or (self._has_users and _is_users(code.co_filename))):
            self.code, self._frame = code, frame
            if self.kernel and self.kernel.what != "fake impl":
                sys.setprofile(None)
                if not self._needs_error:
                    raise RuntimeError("the rest of the call would tell nothing more")

    def blame_registration(self) -> None:
        """A function whose parameters don't fit the schema raises before it starts."""
        registered = self._op.py_kernels.get(_KEY.Meta)
        if self.code is None and self.stack and registered and _python_meta_files(self._op):
            self.code = Kernel("", registered).codes[-1]
            self.stack.append(self.code)


def _mode_place(name: str, what: str = "fake mode") -> Json | None:
    """Of a method of FakeTensorMode or FakeTensor, where this torch has it."""
    owners = (fake_tensor.FakeTensorMode, fake_tensor.FakeTensor)
    function = next((getattr(owner, name) for owner in owners if hasattr(owner, name)), None)
    return place_of(what, function.__code__) if function else None


def _outside_kernel(watch: _Watch, kind: str, real_error: str, subject: Subject) -> Json | None:
    """The place of a fault that is not the kernel's, but that of the mode or of a decorator."""
    if kind == "cache":
        return _mode_place("_output_from_cache_entry", "FakeTensor's cache")
    is_about_devices = kind == "device" or (kind == "missing-error" and "on the same device" in real_error)
    if is_about_devices and type(subject) is FakeSubject and (not watch.kernel or watch.kernel.what != "fake impl"):
        return _mode_place("_find_common_device")
    if kind != "spurious-error" or not watch.stack or watch.code in watch.stack:
        return None
    raisers = [code for code in watch.stack if not code.co_filename.endswith("/torch/__init__.py")]
    raiser = raisers[-1]
    if raiser.co_filename.endswith(("/_subclasses/fake_tensor.py", "/_subclasses/meta_utils.py")):
        return place_of("fake mode", raiser)
    decorators = watch.kernel.codes[:-1] if watch.kernel else []
    last = next((code for code in reversed(raisers) if code in decorators), None)
    return place_of(_WRAPPERS.get(outermost_name(last), "decorator"), last) if last else None


def _cpp_kernel(op: Any, sample: Json) -> tuple[str, Callable[..., Any] | None]:
    """What it is, and for one that a mode would see whole, how to run it."""

    def has(key: Any) -> bool:
        return torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key)

    layouts = {spec.get("layout") for spec in sample["tensors"]} - {None}
    if layouts and has(_KEY.SparseMeta if "sparse_coo" in layouts else _KEY.SparseCsrMeta):
        return "C++ sparse Meta kernel", None
    if has(_KEY.Meta) and not layouts:
        return "C++ Meta kernel", None
    if key := next(filter(has, _COMPOSITES), None):
        return "composite", functools.partial(op._op_dk, key)
    return ("composite" if has(_KEY.CompositeImplicitAutograd) else "missing kernel"), None


def account_of(request: Json, subject: Subject) -> Json:
    """The `place`, and the `wrapper`, `promoter` and `inner` calls that may be to blame in its stead."""
    sample, kind = request["sample"], request["kind"]
    op = find_op(sample["op"])
    watch = _Watch(op, kind)
    is_sequence = bool(sample.get("backward") or sample.get("before") or sample.get("after"))
    if not is_sequence:
        subject.observe_watched(sample, watch.watching)
    if place := _outside_kernel(watch, kind, request["real"], subject):
        return {"place": place, "final": True}
    if kind == "spurious-error" and not any("parts" in spec for spec in sample["tensors"]):
        watch.blame_registration()
    if watch.code is None:
        what, kernel = _cpp_kernel(op, sample)
        if is_sequence:
            what, kernel = "backward" if sample.get("backward") else "sequence of calls", None
        account: Json = {"place": {"what": what, "name": sample["op"]}}
        if what == "composite" and torch.Tag.generated in op.tags and any("parts" in t for t in sample["tensors"]):
            account["place"]["name"] = "of torchgen, on sparse tensors"
        has_inner = what == "composite" or is_sequence
    else:
        what, kernel = (watch.kernel.what, watch.kernel.function) if watch.kernel else ("Python meta", None)
        account = {"place": place_of(what if op.namespace in ("aten", "prims") else "fake impl", watch.code)}
        for code in reversed(watch.kernel.codes[:-1] if watch.kernel else []):
            if wrapper := _WRAPPERS.get(outermost_name(code)):
                account["wrapper"] = place_of(wrapper, code)
            if outermost_name(code) in _PROMOTERS:
                account["promoter"] = place_of("type promotion", code)
        # Python's kernels make their own checks, so one that is missing is theirs.
        has_inner = kernel is not None and what != "fake impl" and kind not in _INVALID
    if has_inner:
        calls = InnerCalls(sample, subject.device, kernel)
        subject.observe_watched({**sample, "symbolic": False}, calls.watching)
        fails = kind in ("spurious-error", "refused")
        account["inner"] = ([calls.raising] if calls.raising else []) if fails else calls.samples
    return account
