"""Puts torch into the state that a sample names."""

import contextlib
from collections.abc import Iterator

import torch

from fakecheck.codec import Json, dtype_named


@contextlib.contextmanager
def applied(settings: Json, device: str) -> Iterator[None]:
    """Some settings are the whole process's, and all are put back afterwards."""
    with contextlib.ExitStack() as stack:
        if settings.get("inference_mode"):
            stack.enter_context(torch.inference_mode())
        if settings.get("no_grad"):
            stack.enter_context(torch.no_grad())
        if "autocast" in settings and device != "meta":
            stack.enter_context(torch.autocast(torch.device(device).type, dtype_named(settings["autocast"])))
        if "default_dtype" in settings:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(dtype_named(settings["default_dtype"]))
        if settings.get("deterministic"):  # torch.use_deterministic_algorithms would import Inductor
            was, warned = torch._C._get_deterministic_algorithms(), torch._C._get_deterministic_algorithms_warn_only()
            stack.callback(torch._C._set_deterministic_algorithms, was, warn_only=warned)
            torch._C._set_deterministic_algorithms(True)
        if not settings.get("mkldnn", True):
            stack.callback(torch._C._set_mkldnn_enabled, torch._C._get_mkldnn_enabled())
            torch._C._set_mkldnn_enabled(False)
        if not settings.get("cudnn", True):
            stack.callback(torch._C._set_cudnn_enabled, torch._C._get_cudnn_enabled())
            torch._C._set_cudnn_enabled(False)
        yield
