"""Makes FakeTensorMode wrong on some ops of aten, each under one condition that no plain sample meets."""

import math

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

aten = torch.ops.aten


def sizes(x):
    return [n for n in x.shape if isinstance(n, int)]


CONDITIONS = {
    aten.sin.default: lambda x: max(sizes(x), default=0) > 65535,
    aten.cos.default: lambda x: x.dim() >= 7,
    aten.tanh.default: lambda x: any(n > 16 and n % 8 == 1 for n in sizes(x)),
    aten.mm.default: lambda a, b: len(sizes(a) + sizes(b)) == 4 and all(n and n % 8 == 0 for n in sizes(a) + sizes(b)),
    aten.avg_pool2d.default: lambda x, kernel, *rest: max(kernel) >= 7,
    aten.convolution.default: lambda *args: isinstance(args[-1], int) and args[-1] >= 8,
    aten.stack.default: lambda tensors, *rest: len(tensors) > 8,
    aten.leaky_relu.default: lambda x, slope=0: isinstance(slope, float) and math.isinf(slope),
    aten.fill.Scalar: lambda x, value: isinstance(value, int) and abs(value) >= 2**32,
    aten.exp.default: lambda x: torch.get_default_dtype() == torch.float64,
    aten.bmm.default: lambda a, b: a.dtype == torch.bfloat16 and b.dtype == torch.bfloat16,
    aten.sqrt.default: lambda x: torch.is_inference_mode_enabled(),
    aten.floor.default: lambda x: torch.are_deterministic_algorithms_enabled(),
    aten.ceil.default: lambda x: not torch.backends.mkldnn.enabled,
    aten.trunc.default: lambda x: x._base is not None,
    aten.erf.default: lambda x: x.grad_fn is not None,
    aten.erfc.default: lambda x: x.requires_grad and not torch.is_grad_enabled(),
    aten.sinh.default: lambda x: x.constant is not None,
    aten.cosh.default: lambda x: bool(free_unbacked_symbols(x)),
    aten.atan.default: lambda x: hasattr(x.untyped_storage(), "was_filled"),
    aten.new_zeros.default: lambda x, size: any(isinstance(n, torch.SymInt) for n in size),
    aten.le.Scalar: lambda x, limit: isinstance(limit, torch.SymFloat),
}

dispatch = FakeTensorMode.dispatch


def wrong_dispatch(mode, func, types, args=(), kwargs=None):
    result = dispatch(mode, func, types, args, kwargs or {})
    if func is aten.fill_.Scalar and args[0]._base is not None:
        args[0].untyped_storage().was_filled = True
    if func in CONDITIONS and CONDITIONS[func](*args):
        return dispatch(mode, aten.unsqueeze.default, types, (result, 0), {})
    return result


FakeTensorMode.dispatch = wrong_dispatch
