"""Experiments that take more than one run of an op. These run in the fork."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.utils._python_dispatch import TorchDispatchMode

from fakecheck.codec import Json
from fakecheck.recorder import is_custom
from fakecheck.search.call import Call
from fakecheck.search.hints import is_the_ops, profiled
from fakecheck.search.samples import outline_of
from fakecheck.search.trial import Answer, Inputs, Trial, new_mode, text_of

# How the gradient of an output is laid out, as Python that makes it from `out`.
GRADIENTS = {
    "contiguous": "out.new_ones(out.shape)",
    "expanded": "out.new_ones(()).expand(out.shape)",  # as from sum()
    "reversed": "out.new_ones(out.shape[::-1]).permute(list(range(out.dim()))[::-1])",
}
_NOISE = 0.02  # the share of elements that rounding may tip over a threshold


@dataclass
class Backward:
    """Without a gradient to compute, nothing `ran`."""

    ran: bool = False
    real_error: str = ""
    fake_error: str = ""
    # The calls of custom ops that the real backward made.
    inner: list[tuple[Json, Answer]] = field(default_factory=list)


class _Watcher(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, Call]] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Json | None = None) -> Any:
        if is_custom(func.name()):
            self.calls.append((func, Call.of(func, args, kwargs or {})))
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def _new_memory_filled() -> Iterator[None]:
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(before[0], warn_only=before[1])


def _differences(ours: torch.Tensor, theirs: torch.Tensor, atol: float | None, rtol: float) -> int:
    if ours.shape != theirs.shape or ours.layout != torch.strided or ours.is_quantized:
        return 0
    ours, theirs = (each.cpu().to(torch.complex128 if ours.is_complex() else torch.float64) for each in (ours, theirs))
    scale = float(ours.abs().nan_to_num(0, 0, 0).mean()) if ours.numel() else 0.0
    close = torch.isclose(theirs, ours, rtol, rtol * scale + 1e-5 if atol is None else atol, equal_nan=True)
    return count if (count := int((~close).sum())) > _NOISE * ours.numel() else 0


class Experiments(Trial):
    def place_of_fake_code(self, call: Call) -> str | None:
        """Of the user's first function that runs on fake tensors."""
        codes: list[CodeType] = []

        def watch(frame: FrameType, event: str, _: Any) -> None:
            if event == "call" and self.on_fake_side[0] and is_the_ops(frame.f_code):
                codes.extend([frame.f_code] * (frame.f_code.co_filename != "<string>"))  # as a dataclass generates

        with profiled(watch):
            self.both(call)
        return f"{codes[0].co_filename}:{codes[0].co_firstlineno}" if codes else None

    def _results(self, call: Call, seed: int, *, contiguous: bool) -> dict[str, torch.Tensor]:
        inputs = Inputs.real(call, contiguous=contiguous)
        torch.default_generator.manual_seed(seed)
        outputs = self.outputs(self.op(*inputs.args, **inputs.kwargs))
        results = {f"output {n}": each for n, each in enumerate(outputs) if isinstance(each, torch.Tensor)}
        for (slot, _), tensor in zip(call.tensors, inputs.made, strict=False):
            if call.parameters[slot.argument].is_written:
                results[call.name_of(slot)] = tensor
        return results

    def values(self, call: Call, atol: float | None, rtol: float | None) -> str | None:
        """What differs from the same call on contiguous copies. None if nothing can be said, as of a random op."""
        self.on_fake_side[0] = 0
        try:
            with _new_memory_filled():
                plain, again = (self._results(call, seed, contiguous=True) for seed in (0, 1))
                strided = self._results(call, 0, contiguous=False)
        except Exception:
            return None
        dtypes = [each.dtype for each in plain.values()] + [spec.dtype for _, spec in call.tensors]
        if rtol is None:
            rtol = max((torch.finfo(each).eps for each in dtypes if each.is_floating_point), default=0.0) ** (1 / 3)
        if any(_differences(plain[name], again.get(name, plain[name]), atol, rtol) for name in plain):
            return None
        for name, tensor in plain.items():
            if count := _differences(tensor, strided.get(name, tensor), atol, rtol):
                return f"{count} of the {tensor.numel()} elements of {name} differ from those for contiguous inputs"
        return ""

    def _differentiable(self, call: Call, inputs: Inputs) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        wanted = zip(inputs.made, call.tensors, strict=False)
        leaves = [tensor.requires_grad_() for tensor, (_, spec) in wanted if spec.requires_grad]
        outputs = self.outputs(self.op(*inputs.args, **inputs.kwargs))
        return leaves, [each for each in outputs if isinstance(each, torch.Tensor) and each.requires_grad]

    def backward(self, call: Call, gradient: str, fake_too: bool) -> Backward:
        def differentiate(leaves: list[torch.Tensor], outputs: list[torch.Tensor]) -> None:
            seeds = [eval(GRADIENTS[gradient], {"out": out}) for out in outputs]
            torch.autograd.grad(outputs, leaves, seeds, allow_unused=True)

        self.on_fake_side[0] = 0
        result, watcher = Backward(ran=True), _Watcher()
        try:
            leaves, outputs = self._differentiable(call, Inputs.real(call))
            if not outputs:
                return Backward()
            with torch._C._PreserveDispatchKeyGuard(), watcher:
                differentiate(leaves, outputs)
        except Exception as error:
            return Backward(ran=True, real_error=text_of(error))
        result.inner = [(outline_of(op, inner), Trial(op).both(inner)) for op, inner in watcher.calls[:8]]
        if fake_too:
            self.on_fake_side[0] = 1
            mode = new_mode()
            try:
                inputs = Inputs.fake(call, mode)
                with self.faking(mode), enable_python_dispatcher():
                    differentiate(*self._differentiable(call, inputs))
            except Exception as error:
                result.fake_error = text_of(error)
        return result
