"""Ops whose fake kernels are right until sizes are symbols."""

import torch

library = torch.library.Library("pysized", "DEF")


def flat(x):
    return x.new_empty(x.numel())


def baked_size(x):
    count = x.numel()
    return x.new_empty(count if isinstance(count, int) else count.node.hint)


def needs_plain_sizes(x):
    assert isinstance(x.numel(), int)
    return flat(x)


for name, fake in (("right", flat), ("baked_size", baked_size), ("needs_plain_sizes", needs_plain_sizes)):
    library.define(f"{name}(Tensor x) -> Tensor")
    library.impl(name, flat, "CPU")
    library.impl(name, fake, "Meta")
