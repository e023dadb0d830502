"""Functions that a suggested kernel may call. Those that it does call are copied into it."""

import ast
import functools
import inspect
import re
from collections.abc import Sequence
from typing import Any

import torch

Shape = Sequence[Any]


def replaced(shape: Shape, dim: int, *sizes: Any) -> list[Any]:
    """`shape` with `sizes` in the place of dimension `dim`."""
    if not shape:
        return []
    dim %= len(shape)
    return [*shape[:dim], *sizes, *shape[dim + 1 :]]


def inserted(shape: Shape, dim: int, size: Any) -> list[Any]:
    dim %= len(shape) + 1
    return [*shape[:dim], size, *shape[dim:]]


def swapped(shape: Shape, first: int, second: int) -> list[Any]:
    shape = list(shape)
    if shape:
        shape[first], shape[second] = shape[second], shape[first]
    return shape


def reduced(shape: Shape, dims: Any, keepdim: bool) -> list[Any]:
    """No `dims` means all of them."""
    dims = [dims] if isinstance(dims, int) else dims or range(len(shape))
    gone = [dim % max(len(shape), 1) for dim in dims]
    return [1 if dim in gone else size for dim, size in enumerate(shape) if keepdim or dim not in gone]


def padded(shape: Shape, pad: Shape) -> list[Any]:
    """`pad` is as for F.pad."""
    shape = list(shape)
    for position, amount in enumerate(pad):
        shape[-1 - position // 2] += amount
    return shape


def tiled(shape: Shape, repeats: Shape) -> list[Any]:
    extra = len(repeats) - len(shape)
    return [size * count for size, count in zip([1] * extra + list(shape), [1] * -extra + list(repeats), strict=True)]


def inferred(shape: Shape, numel: Any) -> list[Any]:
    """`shape` with its -1 replaced, as by reshape."""
    known = 1
    for size in shape:
        known *= 1 if size == -1 else size
    return [numel // known if size == -1 else size for size in shape]


def windows(sizes: Shape, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool) -> list[Any]:
    """How many windows fit along each of `sizes`, as in pooling."""
    counts = []
    for dim, size in enumerate(sizes):
        options = (kernel, stride or kernel, padding, dilation)
        width, step, pad, gap = (each[dim % len(each)] if isinstance(each, (list, tuple)) else each for each in options)
        room = size + 2 * pad - gap * (width - 1) - 1
        counts.append((torch.sym_min(room + step - 1, size + pad - 1) if ceil_mode else room) // step + 1)
    return counts


def next_power_of_2(size: Any) -> int:
    power = 1
    while power < size:
        power *= 2
    return power


def stride_order(shape: Shape, *operands: Any) -> list[int]:
    """The dimensions of an elementwise result, outermost first. The first operand that tells two apart decides."""

    def compare(a: int, b: int) -> int:
        for operand in operands:
            if operand is None or max(-a, -b) > operand.dim():
                continue
            steps = [0 if operand.shape[d] == 1 and shape[d] != 1 else operand.stride(d) for d in (a, b)]
            if steps[0] != 0 and steps[1] != 0 and (steps[0] != steps[1] or shape[a] > shape[b]):
                return -1 if steps[0] < steps[1] else 1
        return 0

    order = list(range(-1, -len(shape) - 1, -1))
    for start in range(1, len(order)):
        moving = start
        for other in reversed(range(start)):
            sign = compare(order[other], order[moving])
            if sign < 0:
                break
            if sign > 0:
                order[other], order[moving], moving = order[moving], order[other], other
    return [dim + len(shape) for dim in reversed(order)]


def promoted(*operands: Any) -> torch.dtype:
    """The dtype of an elementwise result. 0-dim tensors, and then numbers, count only if of a higher kind."""
    tensors = [each for each in operands if isinstance(each, torch.Tensor)]
    leading = [tensor for tensor in tensors if tensor.dim() > 0] or tensors
    dtype = functools.reduce(torch.promote_types, [tensor.dtype for tensor in leading])
    for each in operands:
        if each is not None:
            dtype = torch.result_type(torch.empty(0, dtype=dtype), each)
    return dtype


_OF_SHAPES = (replaced, inserted, swapped, reduced, padded, tiled, inferred, windows)
IDIOMS = {each.__name__: each for each in (*_OF_SHAPES, next_power_of_2, stride_order, promoted)}


def sources_for(body: str) -> list[str]:
    """Of the idioms that `body` calls, without annotations."""
    sources = []
    for name, function in IDIOMS.items():
        if re.search(rf"\b{name}\(", body):
            tree = ast.parse(inspect.getsource(function))
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef):
                    node.returns = None
                elif isinstance(node, ast.arg):
                    node.annotation = None
            sources.append(ast.unparse(tree))
    return sources
