"""Times PyTorch's own fake tensors and CrossRefFakeMode. Only their calls are on the clock."""

import contextlib
import logging
import time
import warnings
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.fake_utils import CrossRefFakeMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv, StatelessSymbolicContext

from fakecheck.calls import find_op
from fakecheck.codec import Json, decode
from fakecheck.inputs import make_tensors

warnings.simplefilter("ignore")
logging.disable(logging.CRITICAL)

MODES: dict[str, Any] = {"Python's FakeTensor": FakeTensorMode}
if cpp := getattr(fake_tensor, "CppFakeTensorMode", None):
    MODES["PyTorch's C++ FakeTensor"] = cpp


def _bound(call: Json, tensors: list[torch.Tensor], results: list[list[Any]]) -> tuple[Any, list[Any], Json]:
    kwargs = {name: decode(value, tensors, results) for name, value in call.get("kwargs", {}).items()}
    return find_op(call["op"]), decode(call["args"], tensors, results), kwargs


def _round(kind: Any, program: Json, reals: list[torch.Tensor], symbolic: bool) -> float:
    mode = kind(shape_env=ShapeEnv() if symbolic else None, allow_fallback_kernels=False)
    tensors: list[torch.Tensor] = [mode.from_tensor(real, static_shapes=True) for real in reals]
    if symbolic:
        dims = [DimDynamic.DYNAMIC] + [DimDynamic.STATIC] * (reals[0].dim() - 1)
        tensors[0] = mode.from_tensor(reals[0].clone(), symbolic_context=StatelessSymbolicContext(dims))
    results: list[list[Any]] = []
    seconds = 0.0
    with mode:
        for call in program["calls"]:
            op, args, kwargs = _bound(call, tensors, results)
            start = time.thread_time()
            returned = op(*args, **kwargs)
            seconds += time.thread_time() - start
            results.append(list(returned) if isinstance(returned, (list, tuple)) else [returned])
    return seconds


def fake_tensor_seconds(kind: Any, program: Json, symbolic: bool) -> float:
    """For one call, in the best of the rounds that follow a first one, which warms the cache."""
    reals = make_tensors(program["tensors"], lambda _: "cpu")
    return min([_round(kind, program, reals, symbolic) for _ in range(4)][1:]) / len(program["calls"])


def cross_ref_seconds(samples: list[Json]) -> float:
    """For one sample, in a second pass, so that lazy imports don't count. Its cache of answers starts empty."""
    seconds = 0.0
    for _ in range(2):
        FakeTensorMode.cache_clear()
        seconds = 0.0
        for sample in samples:
            op, args, kwargs = _bound(sample, make_tensors(sample["tensors"], lambda _: "cpu"), [])
            start = time.thread_time()
            # It raises on a mismatch.
            with contextlib.suppress(Exception), CrossRefFakeMode(check_strides=True, check_aliasing=True):
                op(*args, **kwargs)
            seconds += time.thread_time() - start
    return seconds / len(samples)
