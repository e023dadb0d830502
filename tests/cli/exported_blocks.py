"""Exports small models with higher-order and custom ops into the current folder, as NAME.pt2."""

import torch
from torch import nn
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._higher_order_ops.map import map as map_rows

OPS = """
import torch

@torch.library.custom_op("blocks::doubled", mutates_args=())
def doubled(x: torch.Tensor, times: int) -> torch.Tensor:
    return x.repeat(times, 1)

doubled.register_fake(lambda x, times: x.new_empty(x.shape[0] * times, x.shape[1]))
"""
exec(OPS)
with open("ops.py", "w") as file:
    file.write(OPS)


class Model(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.layer, self.body = nn.Linear(4, 4), body

    def forward(self, x, y):
        return self.body(self.layer, x + y)


def autocast(layer, x):
    with torch.autocast("cpu", torch.bfloat16):
        low = layer(x)
        with torch.autocast("cpu", enabled=False):
            high = layer(x)
    return low, high


def attention(layer, x):
    """A mask that requires grad rules out the flash kernel, whose result has other strides."""
    q = x.reshape(-1, 2, 1, 2).expand(-1, 2, 2, 2).contiguous().transpose(1, 2)
    return nn.functional.scaled_dot_product_attention(q, q, q, layer.bias.view(1, 1, 2, 2))


def sizes(_layer, x):
    n = x.shape[0]
    count = torch.sym_ite(n > 2, n << 1, n >> 1) + torch.sym_max(n, 2) + (+n) % 4
    return x.new_zeros(count)


def effects(layer, x):
    torch.ops.aten._print("hello")
    return layer(x)


def loop(layer, x):
    return while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, layer(v)), (torch.zeros((), dtype=torch.long), x))[1]


BODIES = {
    "plain": lambda layer, x: layer(x).relu(),
    "autocast": autocast,
    "attention": attention,
    "sizes": sizes,
    "effects": effects,
    "cond": lambda layer, x: torch.cond(x.sum() > 0, lambda v: layer(v), lambda v: v.cos(), (x,)),
    "while_loop": loop,
    "scan": lambda _, x: scan(lambda total, row: (total + row, row[:2].clone()), torch.zeros(4), x),
    "map": lambda layer, x: map_rows(lambda row: layer(row)[:3].clone(), x),
    "unknown": lambda _, x: associative_scan(torch.add, x, 0, combine_mode="pointwise").t(),
    "custom": lambda _, x: torch.ops.blocks.doubled(x, 2).t(),
    "loss": lambda layer, x: nn.functional.cross_entropy(layer(x), x.argmax(1)),
}
batch = {0: torch.export.Dim.DYNAMIC}
for name, body in BODIES.items():
    program = torch.export.export(Model(body), (torch.ones(3, 4), torch.ones(3, 4)), dynamic_shapes=(batch, batch))
    torch.export.save(program.run_decompositions({}) if name == "effects" else program, f"{name}.pt2")
with torch.device("meta"):
    torch.export.save(torch.export.export(Model(BODIES["plain"]), (torch.ones(3, 4), torch.ones(3, 4))), "meta.pt2")
