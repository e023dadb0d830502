"""The few places where Python would read a fake tensor's data, or ask for a GPU, without calling an op.

Each replacement hands a real tensor on to the function that it replaces.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from fakecheck.faking.errors import fail
from fakecheck.faking.native import is_fake

_OLDEST = (8, 0)
_lock = threading.Lock()
_undo = contextlib.ExitStack()
_users = 0
_thread = threading.local()


def _text_of(tensor: torch.Tensor) -> str:
    parts = ["...", f"size={tuple(tensor.shape)}"]
    if tensor.layout != torch.strided:
        parts.append(f"layout={tensor.layout}")
    elif not tensor.is_contiguous():
        parts.append(f"stride={tensor.stride()}")
    parts += [f"dtype={tensor.dtype}", f"device='{tensor.device}'"]
    if tensor.requires_grad:
        parts.append(f"grad_fn=<{type(tensor.grad_fn).__name__}>" if tensor.grad_fn else "requires_grad=True")
    return f"fake_tensor({', '.join(parts)})"


def _copy_of(tensor: torch.Tensor, memo: dict[int, Any]) -> torch.Tensor:
    return memo.setdefault(id(tensor), tensor.detach().clone().requires_grad_(tensor.requires_grad))  # type: ignore[no-any-return]


def _on_fakes(usual: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(usual)
    def either(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        return ours(tensor, *args, **kwargs) if is_fake(tensor) else usual(tensor, *args, **kwargs)

    return either


@functools.cache
def _patch_printing() -> None:
    """For good, as a fake tensor may outlive its mode's block."""
    torch._tensor_str._str = _on_fakes(torch._tensor_str._str, lambda tensor, **_: _text_of(tensor))


def _replace(owner: Any, name: str, replacement: Any) -> None:
    _undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, replacement)


def _replace_on_fakes(owner: Any, name: str, ours: Callable[..., Any]) -> None:
    if hasattr(owner, name):
        _replace(owner, name, _on_fakes(getattr(owner, name), ours))


def _forget_that_cuda_started() -> None:
    """C++ remembers that `_lazy_init` has returned, and would not report the missing GPU again."""
    getattr(torch._C, "_cuda_set_run_yet_variable_to_false", lambda: None)()


def _no_properties(*_: object, **__: object) -> None:
    fail("unsupported", "torch.cuda.get_device_properties", "it describes a real GPU, and this machine has none")


def _patch() -> None:
    _patch_printing()
    _replace_on_fakes(torch.Tensor, "__deepcopy__", _copy_of)
    _replace_on_fakes(torch.Tensor, "__format__", lambda tensor, _spec: _text_of(tensor))
    # It draws again until every value is in range, and skips that for PyTorch's own fake tensors.
    _replace_on_fakes(torch.nn.init, "_no_grad_trunc_normal_", lambda tensor, *_, **__: tensor)
    # transformers leaves out its checks of values for what it takes to be a fake tensor.
    _replace_on_fakes(sys.modules.get("transformers.utils.import_utils"), "is_fake_tensor", lambda _: True)
    if not torch.cuda.is_available():
        _undo.callback(_forget_that_cuda_started)
        _replace(torch.cuda, "_lazy_init", lambda: None)
        _replace(torch.cuda, "is_bf16_supported", lambda *_, **__: True)
        _replace(torch.cuda, "get_device_capability", lambda *_, **__: getattr(_thread, "capability", _OLDEST))
        _replace(torch.cuda, "get_device_properties", _no_properties)
        _replace(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)


@contextlib.contextmanager
def patched(gpu: str | None) -> Iterator[None]:
    """From the start of the first block, on any thread, to the end of the last."""
    global _users
    with _lock:
        if (_users := _users + 1) == 1:
            _patch()
    outer = getattr(_thread, "capability", _OLDEST)
    _thread.capability = divmod(int(gpu.removeprefix("sm")), 10) if gpu else _OLDEST
    try:
        yield
    finally:
        _thread.capability = outer
        with _lock:
            if (_users := _users - 1) == 0:
                _undo.close()
