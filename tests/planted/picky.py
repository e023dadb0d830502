"""Ops whose real kernels take few calls, and whose fake kernels check nothing."""

import torch


def define(name, real, fake):
    torch.library.custom_op(f"picky::{name}", real, mutates_args=()).register_fake(fake)


def matrices(x: torch.Tensor) -> torch.Tensor:
    if x.dim() != 2:
        raise ValueError("x must be 2-D")
    return x.clone()


def blocks(x: torch.Tensor) -> torch.Tensor:
    if x.dim() != 2 or x.size(1) == 0 or x.size(1) % 64:
        raise ValueError("x must be 2-D, and its width a multiple of 64")
    return x.new_zeros(x.size(0), x.size(1) // 64)


def signs(x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return x.new_zeros(x.size(0) + int((weights < 0).any()), dtype=torch.int8)


define("right", matrices, torch.clone)
define("wrong", matrices, lambda x: x.new_empty(x.shape))
define("wrong_blocks", blocks, lambda x: x.new_empty(x.size(0), x.size(1) // 32))
define("wrong_by_data", signs, lambda x, weights: x.new_empty(x.size(0), dtype=torch.int8))
