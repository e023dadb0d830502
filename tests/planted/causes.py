"""Custom ops whose faults have known places and consequences."""

import torch


@torch.library.custom_op("causes::transposed", mutates_args=())
def transposed(x: torch.Tensor) -> torch.Tensor:
    return x.transpose(0, -1).contiguous().transpose(0, -1) + 1


@transposed.register_fake
def row_major(x):
    return x.new_empty(x.shape)


@torch.library.custom_op("causes::wide", mutates_args=())
def wide(x: torch.Tensor) -> torch.Tensor:
    return torch.zeros(x.shape, dtype=torch.float64)


@wide.register_fake
def narrow(x):
    return x.new_empty(x.shape, dtype=torch.float32)


library = torch.library.Library("causes", "FRAGMENT")
library.define("outer(Tensor x) -> Tensor")
library.impl("outer", lambda x: wide(x).neg(), "CompositeImplicitAutograd")
