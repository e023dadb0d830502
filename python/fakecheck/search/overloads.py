"""The overload that a user means."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from fakecheck.calls import FILE_OPS, op_to_call
from fakecheck.codec import MalformedError

_TORCHS_NAMESPACES = re.compile(
    r"_?(aten|prims?|\w+prims|profiler|c10d\w*|dtensor|quantized\w*|mkl\w*|onednn|inductor\w*|export|fsdp|symm_mem|sparse"
    r"|static_runtime|streams|test|cuda|onnx\w*|debug_mode_ops|flex_lib|torch_attn|torch_nn|ao|bucketing|device_mesh"
    r"|native\w*|coor|mempool|quantization|flex_gemm)"
)
_FOR_EVERY_DEVICE = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional", "CompositeImplicitAutograd")


def is_users(name: str) -> bool:
    """Whether the op is not one of torch's own."""
    return not _TORCHS_NAMESPACES.fullmatch(name.partition("::")[0])


def op_names() -> list[str]:
    """Without those that have a kernel but no schema, and those that open files."""
    defined = {f"{each.name}.{each.overload_name}".removesuffix(".") for each in torch._C._jit_get_all_schemas()}
    return sorted(
        name
        for name in torch._C._dispatch_get_all_op_names()
        if name in defined and name.partition(".")[0] not in FILE_OPS
    )


def has_kernel(op: Any, device: str) -> bool:
    keys = (torch._C._dispatch_key_for_device(torch.device(device).type), "BackendSelect", *_FOR_EVERY_DEVICE)
    return any(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key) for key in keys)


def overload_of(op: Any, args: Sequence[Any] | None, kwargs: dict[str, Any] | None) -> Any:
    """Takes a `torch.library.custom_op`, an overload, or a packet and arguments that choose among its overloads."""
    if isinstance(args, torch.Tensor):
        raise TypeError("args must be a tuple of arguments, but got a tensor. Write (x,)")
    if isinstance(op, torch._library.custom_ops.CustomOpDef):
        op = op._opoverload
    if isinstance(op, torch._ops.OpOverloadPacket):
        names = op.overloads()
        if len(names) > 1:
            names = [torch._C._jit_resolve_packet(op._qualified_op_name, *(args or ()), **(kwargs or {}))]
        op = getattr(op, names[0])
    if not isinstance(op, torch._ops.OpOverload):
        raise TypeError(f"op must be from torch.ops or from torch.library.custom_op, but got {type(op).__name__}")
    try:
        op_to_call.__wrapped__(op.name())
    except MalformedError as error:
        raise ValueError(str(error)) from None
    return op
