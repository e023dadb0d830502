"""Sees the calls that Python makes through `torch.ops`, without a mode.

A dispatch mode never sees a composite op, and makes torch.compile run eagerly.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._dynamo import eval_frame
from torch.utils import _python_dispatch, _pytree

# It is given an overload, `args` and `kwargs` before the call, and may return what to do if the call returns.
Watcher = Callable[[Any, Any, dict[str, Any]], Callable[[], None] | None]


def _is_eager(args: Any, kwargs: dict[str, Any]) -> bool:
    """Not traced, and not under vmap or another transform."""
    tensors = [leaf for leaf in _pytree.tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    return (
        not torch._C._is_tracing()
        and not torch._C._are_functorch_transforms_active()
        and not any(mode.is_infra_mode() for mode in _python_dispatch._get_current_dispatch_mode_stack())
        and all(type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta for tensor in tensors)
        and not any(tensor.is_cuda and torch.cuda.is_current_stream_capturing() for tensor in tensors)
    )


@contextlib.contextmanager
def watching(is_wanted: Callable[[str], bool], watcher: Watcher) -> Iterator[None]:
    """For the ops whose name, without an overload, `is_wanted`. torch is as it was after the block."""

    @torch.compiler.disable
    def before(op: Any, args: Any, kwargs: dict[str, Any]) -> Callable[[], None] | None:
        is_packet = isinstance(op, torch._ops.OpOverloadPacket)
        if not is_wanted(op._qualified_op_name if is_packet else op._schema.name) or not _is_eager(args, kwargs):
            return None
        with _python_dispatch._disable_current_modes(), torch._C.DisableTorchFunction():
            try:
                overload = torch._C._jit_resolve_packet(op._qualified_op_name, *args, **kwargs) if is_packet else ""
            except RuntimeError:  # the call is about to say so itself
                return None
            return watcher(getattr(op, overload) if is_packet else op, args, kwargs)

    def watched(original: Any) -> Any:
        def call(op: Any, /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True  # for pytest
            after = None if torch.compiler.is_compiling() else before(op, args, kwargs)
            result = original(op, *args, **kwargs)
            if after:
                after()
            return result

        eval_frame.skip_code(call.__code__)  # as torch's own frame here is skipped
        return call

    originals: dict[Any, Any] = {each: each.__call__ for each in (torch._ops.OpOverload, torch._ops.OpOverloadPacket)}
    for each, original in originals.items():
        each.__call__ = watched(original)
    try:
        yield
    finally:
        for each, original in originals.items():
            each.__call__ = original
