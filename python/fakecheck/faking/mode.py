"""The mode itself."""

import contextlib
import copy
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar

import torch
from torch.utils._pytree import tree_leaves

from fakecheck.faking.errors import FakeError, error_for
from fakecheck.faking.memory import Labeller, PeakMemory
from fakecheck.faking.native import native
from fakecheck.faking.patches import patched

T = TypeVar("T")
_GPUS = (None, "sm80", "sm90", "sm100")
_MOST_BATCH = 2**40
# By a part of their text, the errors that torch raises without calling an op, as `tolist` does.
_UNTYPED = {
    **dict.fromkeys(
        ("a fake tensor has no data", "with unallocated storage", "on an invalid python storage"),
        ("data", "a fake tensor has no data"),
    ),
    **dict.fromkeys(
        ("Cannot access accelerator device", "hasPrimaryContext expects a valid device index"),
        (
            "unsupported",
            "without a GPU, a backward on fake CUDA needs `from fakecheck import fake_mode` before `import torch`: "
            "torch settles at its import whether autograd may use CUDA",
        ),
    ),
}


class FakeMode:
    """Owns a family of fake tensors. It may be entered again, by one thread at a time."""

    def __init__(self, gpu: str | None) -> None:
        if gpu not in _GPUS:
            raise ValueError(f"expected gpu to be one of {_GPUS}, but got {gpu!r}")
        self._gpu = gpu
        self._mode = native().mode(_GPUS.index(gpu))
        self._labeller = Labeller(self._mode)
        self._blocks: list[contextlib.ExitStack] = []

    def __enter__(self) -> "FakeMode":
        with contextlib.ExitStack() as block:
            block.enter_context(patched(self._gpu))
            block.enter_context(self._labeller.watching())
            # So `torch.tensor` makes its literal on the CPU, and moves it once it is fake.
            block.callback(torch._C._set_only_lift_cpu_tensors, torch._C._only_lift_cpu_tensors())
            torch._C._set_only_lift_cpu_tensors(True)
            self._mode.enter()
            block.callback(self._mode.leave)
            self._blocks.append(block.pop_all())
        return self

    def __exit__(self, _kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._blocks.pop().close()
        if type(error) is not RuntimeError:
            return
        for sign, (kind, message) in _UNTYPED.items():
            if sign in str(error):
                frames = reversed(list(traceback.walk_tb(trace)))
                raise error_for(kind, "", message, frames).with_traceback(trace) from None

    def from_real(self, value: T) -> T:
        """A copy of a tensor, a module, or lists and dicts of those, with fake tensors. `value` stays as it is."""
        leaves = tree_leaves(value)
        modules = [each for leaf in leaves if isinstance(leaf, torch.nn.Module) for each in leaf.modules()]
        copies: dict[int, Any] = {}
        for real in (*leaves, *tree_leaves([vars(module) for module in modules])):
            if isinstance(real, torch.Tensor) and id(real) not in copies:
                copies[id(real)] = self._fake_of(real)
        fake = copy.deepcopy(value, copies)
        for module in modules:
            self._labeller.add(copies[id(module)])
        return fake

    def _fake_of(self, real: torch.Tensor) -> torch.Tensor:
        fake: torch.Tensor = self._mode.from_real(real)
        return torch.nn.Parameter(fake, real.requires_grad) if isinstance(real, torch.nn.Parameter) else fake

    def peak_memory(self, device: torch.device | str | None = None) -> PeakMemory:
        """Since the mode was made or reset. Without `device`, on the accelerator that has the highest, else the CPU."""
        return self._labeller.peak(None if device is None else torch.device(device))

    def reset_peak_memory(self) -> None:
        self._mode.reset_peak()

    def largest_batch(self, step: Callable[[int], object], memory: float) -> int:
        """The largest `batch` for which `step(batch)` peaks within `memory` bytes, or 0. It resets the peak."""

        def fits(batch: int) -> bool:
            with self:
                self.reset_peak_memory()
                step(batch)
            return self.peak_memory().bytes <= memory

        fits(1)  # an optimizer makes its state in its first step
        low, high = 0, 1
        while fits(high):
            if high >= _MOST_BATCH:
                raise FakeError(f"a batch of {high} still fits, so the memory doesn't grow with it")
            low, high = high, 2 * high
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if fits(middle) else (low, middle)
        return low


def fake_mode(*, gpu: str | None = None) -> FakeMode:
    """Inside `with fake_mode() as mode:`, this thread's factories make fake tensors, on any device.

    `gpu` is the one that fake CUDA assumes: "sm80", "sm90" or "sm100".
    """
    return FakeMode(gpu)
