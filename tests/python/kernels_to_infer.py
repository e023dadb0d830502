"""Custom ops with no fake kernel. Each has an example, and other calls that a suggested kernel must get right."""

from typing import List, Sequence  # noqa: UP035  (torch 2.6 takes no others)

import torch
import torch.nn.functional as F
from planted_ops import need, r
from torch import Tensor

OPS = {}  # name: (op, args, other args)


def inferred(args, *others):
    def define(real):
        OPS[real.__name__] = (
            torch.library.custom_op(f"inferred::{real.__name__}", real, mutates_args=()),
            args,
            others,
        )

    return define


@inferred((r(4, 4), r(4, 4), None), (r(7, 3, 5), r(11, 5), r(11)), (r(13).half(), r(2, 13).half(), None))
def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    need(weight.dim() == 2 and (bias is None or bias.shape == weight.shape[:1]))
    return F.linear(x, weight, bias).contiguous().clone()


@inferred((r(2, 2, 4, 4),) * 3, (r(3, 5, 7, 8), r(3, 5, 11, 8), r(3, 5, 11, 13)))
def attention(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    need(q.dim() == k.dim() == v.dim() == 4 and q.shape[:2] == k.shape[:2] == v.shape[:2])
    scores = q @ k.mT
    return (scores.softmax(-1) @ v).transpose(1, 2).contiguous().transpose(1, 2), scores.float().logsumexp(-1)


@inferred((r(4, 64), 64), (r(3, 37), 32), (r(1001).bfloat16(), 128))
def quantize(x: Tensor, block: int) -> tuple[Tensor, Tensor]:
    need(block in (32, 64, 128))
    return torch.zeros((x.numel() + 1) // 2, 1, dtype=torch.uint8), torch.zeros(-(-x.numel() // block))


@inferred(([r(2, 3), r(2, 3)], 1), ([r(2, 5), r(7, 5), r(1, 5)], 0), ([r(2, 5, 3), r(2, 5, 9)], -1))
def join(xs: Sequence[Tensor], dim: int) -> Tensor:
    need(all(x.dtype == xs[0].dtype and x.dim() == xs[0].dim() for x in xs))
    return torch.cat([x.contiguous() for x in xs], dim).contiguous()


@inferred((r(2, 3, 8), r(4, 3, 3), 1, 1), (r(5, 2, 47), r(7, 2, 5), 3, 2), (r(1, 6, 100), r(2, 6, 8), 4, 0))
def convolve(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    need(x.dim() == 3 and x.numel() > 0 and weight.numel() > 0)
    return F.conv1d(x, weight, None, stride, padding).contiguous()


@inferred((r(3, 4), "mean"), (r(5, 6, 7), "none"), (r(9, 2).double(), "rows"), (r(3), "sum"))
def loss(x: Tensor, reduction: str) -> Tensor:
    need(x.is_floating_point())
    return {"mean": torch.mean, "sum": torch.sum, "none": torch.square, "rows": lambda x: x.sum(-1)}[reduction](x)


@inferred((r(3, 4),), (r(9, 5, 2),), (r(17),))
def selected(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[x > 0], (x > 0).nonzero().contiguous()


@inferred((r(4, 8),), (r(5, 1001),), (r(300, 9),), (r(256, 3),))
def tiles(x: Tensor) -> Tensor:
    rows, columns = x.shape
    tile = 128 if rows > 256 else 16
    return x.new_zeros((rows + tile - 1) // tile, (columns + 7) // 8 * 8)


@inferred((r(3, 4), r(3, 4)), (r(5, 7).t(), r(5).half()), (r(2, 3, 4, 5).permute(0, 3, 1, 2).int(), r(5, 1, 1)))
def scaled(x: Tensor, y: Tensor) -> Tensor:
    return x * y


@inferred((r(3, 8), 2), (r(5, 3, 4), 9), (r(40), 7))
def top(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    values, indices = x.contiguous().topk(min(k, x.shape[-1]))
    return values, indices.int()


@inferred((r(10, 4), torch.tensor([1, 2, 3])), (r(50, 9).half(), torch.tensor([[7, 7], [1, 0], [49, 3]])))
def embed(table: Tensor, ids: Tensor) -> Tensor:
    return F.embedding(ids, table)


@inferred((r(2, 3, 4, 4), 2.0), (r(1, 5, 7, 9).to(memory_format=torch.channels_last), 1.5))
def upsample(x: Tensor, scale: float) -> Tensor:
    need(x.dim() == 4)
    return F.interpolate(x, scale_factor=scale)


@inferred(([r(2, 3), r(4)],), ([r(7), r(1, 2, 3).half(), r(5, 5)],))
def norms(xs: Sequence[Tensor]) -> List[Tensor]:  # noqa: UP006
    return [x.abs().sum(-1, keepdim=True).float().contiguous() for x in xs]


@inferred((r(3, 4), 1, False), (r(2, 5, 7), -2, True), (r(2, 5, 7).half(), 0, False))
def moments(x: Tensor, dim: int, keepdim: bool) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32)).sum(dim, keepdim).contiguous()


@inferred((r(4, 4),), (r(9, 9),), (r(30, 30).double(),))
def upper(x: Tensor) -> Tensor:
    need(x.dim() == 2 and x.shape[0] == x.shape[1] and len(x) < 2000)
    return x[torch.ones_like(x, dtype=torch.bool).triu(1)]


@inferred((r(4, 8), r(8, 4)), (r(5, 3), r(3, 11)))
def column_major(a: Tensor, b: Tensor) -> Tensor:
    return b.t().mm(a.t()).t()


@inferred((r(2, 3, 8, 8), [2, 2], [2, 2]), (r(1, 5, 17, 30), [3, 5], [4, 2]))
def pooled(x: Tensor, kernel_size: Sequence[int], stride: Sequence[int]) -> Tensor:
    need(x.dim() == 4 and len(kernel_size) == len(stride) == 2)
    return F.max_pool2d(x, kernel_size, stride).contiguous()


@inferred((r(3, 4),), (r(5, 6, 7),))
def statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.contiguous().amin(-1), x.contiguous().amax(-1)


@inferred((r(4, 8), torch.ones(4, dtype=torch.bool)), (r(9, 3), r(9) > 0))
def masked(x: Tensor, mask: Tensor) -> Tensor:
    need(x.dim() == 2 and mask.dtype == torch.bool and mask.shape == x.shape[:1])
    return x[mask].contiguous()


def answers(source, args):
    """The real outputs' metadata and the suggested kernel's, with None for a size that data decides."""
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv
    from torch.utils import _pytree

    op, scope = args[0], {}
    exec(source, scope)
    op.register_fake(scope["fake"])
    mode = FakeTensorMode(shape_env=ShapeEnv())
    fakes = _pytree.tree_map_only(Tensor, lambda t: mode.from_tensor(t, static_shapes=True), args[1:])
    with mode:
        fake = _pytree.tree_leaves(op(*fakes))
    real = _pytree.tree_leaves(op(*args[1:]))

    def described(tensor, beside):
        known = [isinstance(size, int) for size in beside.shape]
        sizes = [size if is_known else None for size, is_known in zip(tensor.shape, known, strict=False)]
        strides = [step for size, step in zip(sizes, tensor.stride(), strict=False) if size != 1]
        return tensor.dtype, tensor.dim(), sizes, strides

    return [described(a, b) for a, b in zip(real, fake, strict=True)], [described(each, each) for each in fake]
