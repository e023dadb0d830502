"""Custom ops whose fake kernels or schemas are wrong, each with an example on which nothing shows, and correct ones."""

import math
from typing import List, Sequence  # noqa: UP035  (torch 2.6 takes no others)

import torch
from torch import Tensor

BUGGY = {}  # name: (op, args, a kind that must be reported)
CORRECT = {}  # name: (op, args)


def planted(kind, *args, fake=None, mutates=(), backward=None):
    def define(real):
        op = torch.library.custom_op(f"planted::{real.__name__}", real, mutates_args=mutates)
        if fake:
            op.register_fake(fake)
        if backward:
            op.register_autograd(backward, setup_context=lambda ctx, inputs, output: setattr(ctx, "inputs", inputs))
        if kind:
            BUGGY[real.__name__] = (op, args, kind)
        else:
            CORRECT[real.__name__] = (op, args)
        return op

    return define


def r(*sizes):
    return torch.randn(sizes, generator=torch.Generator().manual_seed(sum(sizes)))


def dense(x, *_, **__):
    return x.new_empty(x.shape)


def need(condition, message="bad argument"):
    if not condition:
        raise ValueError(message)


@planted("sizes", r(4, 4, 4, 4), r(4, 4, 4, 4), r(4, 4, 4, 4), fake=dense)
def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    need(q.dim() == k.dim() == v.dim() == 4 and q.shape[:2] == k.shape[:2] == v.shape[:2])
    return (q @ k.mT).softmax(-1) @ v


@planted("sizes", [r(2, 3), r(2, 3)], fake=lambda xs: xs[0].new_empty(xs[0].shape[0], xs[0].shape[1] * len(xs)))
def join(xs: Sequence[Tensor]) -> Tensor:
    need(all(x.dim() == 2 and x.dtype == xs[0].dtype for x in xs))
    return torch.cat(xs, 1)


@planted("sizes", r(2, 128), fake=lambda x: x.new_empty(x.shape[0], x.shape[1] // 128))
def block_scales(x: Tensor) -> Tensor:
    rows, columns = x.shape
    need(columns % 32 == 0, "the width must be a multiple of 32")
    return x.new_ones(rows, math.ceil(columns / 128))


@planted("strides", r(4, 8), fake=dense)
def tall_is_column_major(x: Tensor) -> Tensor:
    rows, _ = x.shape
    return x.t().clone(memory_format=torch.contiguous_format).t() if rows > 200 else x.contiguous().clone()


@planted("dtype", r(6), fake=lambda x: x.new_empty(x.shape, dtype=torch.int16))
def ranks(x: Tensor) -> Tensor:
    need(x.dim() == 1)
    return x.argsort().to(torch.int16 if len(x) < 2**15 else torch.int32)


@planted("dtype", r(3, 4), None, fake=dense)
def scaled(x: Tensor, weight: Tensor | None = None) -> Tensor:
    need(weight is None or weight.shape == x.shape[-1:])
    return x.contiguous().clone() if weight is None else x.contiguous().double() * weight


@planted("rank", r(3, 4), r(3, 4), "mean", fake=lambda a, b, reduction: a.new_empty(()))
def loss(a: Tensor, b: Tensor, reduction: str) -> Tensor:
    need(a.shape == b.shape and a.dtype == b.dtype)
    need(reduction in ("mean", "sum", "per_row"))
    errors = (a - b).square()
    return errors.sum(-1) if reduction == "per_row" else errors.mean() if reduction == "mean" else errors.sum()


@planted("sizes", r(4, 4), False, fake=dense)
def maybe_transposed(x: Tensor, transposed: bool) -> Tensor:
    need(x.dim() == 2)
    return (x.t() if transposed else x).clone(memory_format=torch.contiguous_format)


@planted("dtype", r(3, 4), fake=dense)
def widened(x: Tensor) -> Tensor:
    return x.to(torch.float32 if x.dtype == torch.float8_e4m3fn else x.dtype, copy=True).contiguous()


def _padded_fake(x, cu_seqlens):
    batch = cu_seqlens.shape[0] - 1
    return x.new_empty(batch, x.shape[0] // batch, x.shape[1])


@planted("sizes", r(8, 4), torch.tensor([0, 4, 8], dtype=torch.int32), fake=_padded_fake)
def padded(x: Tensor, cu_seqlens: Tensor) -> Tensor:
    need(x.dim() == 2 and cu_seqlens[0] == 0 and cu_seqlens[-1] == len(x) and bool((cu_seqlens.diff() > 0).all()))
    return torch.nn.utils.rnn.pad_sequence(list(x.split(cu_seqlens.diff().tolist())), batch_first=True)


def _paged_fake(cache, table):
    return cache.new_empty(table.shape[0], cache.shape[0] // table.shape[0] * cache.shape[1], cache.shape[2])


@planted("sizes", r(6, 4, 8), torch.arange(6).view(2, 3), fake=_paged_fake)
def paged(cache: Tensor, table: Tensor) -> Tensor:
    need(cache.dim() == 3 and table.dim() == 2 and table.dtype == torch.int64)
    return cache[table].flatten(1, 2).contiguous().clone()


@planted("specialised", r(3, 4), fake=lambda x: x.new_empty(len(x)))
def row_sums(x: Tensor) -> Tensor:
    need(x.dim() == 2)
    return x.sum(1, dtype=x.dtype)


@planted("specialised", r(3, 4), fake=lambda x: x.new_empty(int(x.numel())))
def flattened(x: Tensor) -> Tensor:
    return x.flatten().clone()


@planted("schema", r(3, 4), r(3, 4), mutates=("x", "state"))
def step(x: Tensor, state: Tensor) -> None:
    x.add_(state)


@planted("schema", r(3, 4), False, fake=dense)
def quietly_clipped(x: Tensor, fast: bool) -> Tensor:
    return (x.clamp_(min=0) if fast else x.clamp(min=0)).contiguous().clone()


@planted("schema", r(3, 4).double(), fake=lambda x: x.new_empty(x.shape, dtype=torch.float32))
def as_float(x: Tensor) -> Tensor:
    return x.float().contiguous()


@planted("values", r(3, 4), fake=dense)
def assumes_contiguous(x: Tensor) -> Tensor:
    return x.as_strided([x.numel()], [1]).reshape(x.shape) + x.new_ones(())


def _product_fake(a, b):
    torch._check(a.dim() == 2 and b.dim() == 2 and a.dtype == b.dtype)
    return a.new_empty(a.shape[0], b.shape[1])


def _swapped_backward(ctx, grad):
    a, b = ctx.inputs
    return grad @ b.t(), grad.t() @ a


@planted("backward-error", r(4, 4), r(4, 4), fake=_product_fake, backward=_swapped_backward)
def product(a: Tensor, b: Tensor) -> Tensor:
    return a.mm(b)


@planted("backward-error", r(3, 4), fake=dense, backward=lambda ctx, grad: (grad.view(-1) * 2).view(grad.shape))
def doubled(x: Tensor) -> Tensor:
    return x.contiguous() * 2


@planted("strides", r(3, 4), fake=lambda x: torch.empty_like(x))
def made_contiguous(x: Tensor) -> Tensor:
    return x.contiguous().clone()


@planted("sizes", torch.rand(5) + 1, fake=dense)
def positives(x: Tensor) -> Tensor:
    need(x.dim() == 1)
    return x[x > 0]


def _bounded_fake(x):
    return x.new_empty(torch.library.get_ctx().new_dynamic_size(max=100))


@planted("range", r(5), fake=_bounded_fake)
def negatives(x: Tensor) -> Tensor:
    return x[x < 0]


@planted("spurious-error", r(3, 4), r(4), fake=lambda x, bias: x.new_empty(*x.shape[:-1], bias.shape[0]))
def shifted(x: Tensor, bias: Tensor | None) -> Tensor:
    need(x.dim() > 0 and (bias is None or (bias.shape == x.shape[-1:] and bias.dtype == x.dtype)))
    return x.contiguous().clone() if bias is None else x.contiguous() + bias


@planted("strides", r(3, 4), "row", fake=dense)
def ordered(x: Tensor, order: str) -> Tensor:
    need(x.dim() == 2)
    return x.new_zeros(x.shape[::-1]).t() if order.startswith("col") else x.new_zeros(x.shape)


def _owned_fake(q, cache, table):
    return q.new_empty(q.shape[0], q.shape[0] * cache.shape[1])


@planted("sizes", r(2, 4), r(8, 16), torch.arange(4).view(2, 2), fake=_owned_fake)
def owned_blocks(q: Tensor, cache: Tensor, table: Tensor) -> Tensor:
    need(q.dim() == cache.dim() == table.dim() == 2 and len(table) == len(q) and len(table.unique()) == table.numel())
    return cache[table].flatten(1).to(q.dtype).contiguous().clone()


@planted("backward-error", r(3, 4), fake=dense, backward=lambda ctx, grad: grad[:128] * 2)
def one_tile(x: Tensor) -> Tensor:
    return x.contiguous() * 2


@planted(
    "backward-error",
    r(3, 4),
    r(4),
    fake=dense,
    backward=lambda ctx, grad: (grad, grad.sum(0 if grad.dim() == 2 else -1)),
)
def biased(x: Tensor, bias: Tensor) -> Tensor:
    need(x.dim() > 1 and bias.shape == x.shape[-1:] and bias.dtype == x.dtype)
    return (x + bias).contiguous()


@planted("sizes", r(3, 4), 8, None, fake=lambda x, size, scale: x.new_empty(size or x.numel()))
def resized(x: Tensor, size: int | None, scale: float | None) -> Tensor:
    need((size is None) != (scale is None) and size != 0)
    return x.new_zeros(size or int(x.numel() * scale))


def _quantize_fake(x, block):
    torch._check(x.dtype in (torch.float32, torch.bfloat16), lambda: "only float32 and bfloat16")
    torch._check(block in (32, 64, 128), lambda: "bad block size")
    return x.new_empty(x.shape, dtype=torch.int8), x.new_empty(-(x.numel() // -block), dtype=torch.float32)


@planted(None, r(4, 64), 64, fake=_quantize_fake)
def quantize(x: Tensor, block: int) -> tuple[Tensor, Tensor]:
    flat = torch.nn.functional.pad(x.flatten(), (0, -x.numel() % block)).view(-1, block)
    return x.contiguous().clamp(-9, 9).to(torch.int8), flat.abs().amax(1).float()


def _product_backward(ctx, grad):
    a, b = ctx.inputs
    return grad @ b.t(), a.t() @ grad


@planted(None, r(4, 4), r(4, 4), fake=_product_fake, backward=_product_backward)
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a.mm(b)


def _selected_fake(x, threshold):
    count = torch.library.get_ctx().new_dynamic_size()
    return x.new_empty(count), x.new_empty(count, x.dim(), dtype=torch.int64)


@planted(None, r(3, 4), 0.0, fake=_selected_fake)
def selected(x: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
    return x[x > threshold], (x > threshold).nonzero().contiguous()


@planted(None, r(3, 4), r(3, 4), 0.5, mutates=("total",))
def accumulate(total: Tensor, x: Tensor, rate: float) -> None:
    total.add_(x, alpha=rate)


@planted(None, r(3, 4), mutates=("x",))
def drop_nans(x: Tensor) -> None:
    x.nan_to_num_()


@planted(None, r(3, 4), 0.5, fake=lambda x, p: torch.empty_like(x))
def noisy(x: Tensor, p: float) -> Tensor:
    return torch.rand_like(x).mul_(p)


def _fixed_width_fake(x, width):
    torch._check(x.dim() == 2)
    torch._check(x.shape[1] == width)
    torch._check(x.shape[1] in (8, 16, 32))
    return x.new_empty(x.shape)


@planted(None, r(3, 8), 8, fake=_fixed_width_fake)
def fixed_width(x: Tensor, width: int) -> Tensor:
    return x.contiguous().clone()


@planted(None, r(8, 4), torch.tensor([0, 4, 8]), 4, fake=dense)
def segment_cumsum(x: Tensor, cu_seqlens: Tensor, max_seqlen: int) -> Tensor:
    need(x.dim() == 2 and cu_seqlens.dim() == 1)
    bounds = cu_seqlens.tolist()
    parts = [x[start:end].cumsum(0, dtype=x.dtype) for start, end in zip(bounds, bounds[1:], strict=False)]
    return torch.cat(parts)


@planted(None, r(3, 4), fake=lambda x: [x.new_empty(x.shape[1:]) for _ in range(x.shape[0])])
def rows(x: Tensor) -> List[Tensor]:  # noqa: UP006
    return [row.contiguous().clone() for row in x.unbind()]
