"""Times a training step of Llama 3 8B, in plain torch.nn, under each kind of fake tensor."""

import contextlib
import time
from typing import Any

import torch
from torch import nn

WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD, LAYERS, VOCABULARY, LENGTH = 4096, 14336, 32, 8, 128, 32, 128_256, 2048


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def rotated(x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.cat((-second, first), -1) * angles.sin()


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.ModuleList(linear(WIDTH, heads * HEAD) for heads in (HEADS, KV_HEADS, KV_HEADS))
        self.out, self.down = linear(WIDTH, WIDTH), linear(HIDDEN, WIDTH)
        self.gate, self.up = linear(WIDTH, HIDDEN), linear(WIDTH, HIDDEN)
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)

    def forward(self, x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
        normed = self.first_norm(x)
        q, k, v = (each(normed).unflatten(-1, (-1, HEAD)).transpose(1, 2) for each in self.qkv)
        mixed = nn.functional.scaled_dot_product_attention(
            rotated(q, angles), rotated(k, angles), v, is_causal=True, enable_gqa=True
        )
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        normed = self.second_norm(x)
        return torch.add(x, self.down(nn.functional.silu(self.gate(normed)) * self.up(normed)))


class Training(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, WIDTH), linear(WIDTH, VOCABULARY)
        self.blocks, self.norm = nn.ModuleList(Block() for _ in range(LAYERS)), nn.RMSNorm(WIDTH)
        self.optimizer = torch.optim.AdamW(self.parameters())

    def step(self) -> None:
        tokens = torch.randint(VOCABULARY, (1, LENGTH))
        x, angles = self.embedding(tokens), torch.rand(LENGTH, HEAD)
        for block in self.blocks:
            x = block(x, angles)
        nn.functional.cross_entropy(self.head(self.norm(x)).flatten(0, 1), tokens.flatten()).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()


def step_seconds(mode: contextlib.AbstractContextManager[Any]) -> float:
    """The best of three, after one that makes the optimizer's state and warms any cache."""
    times = []
    with mode:
        training = Training()
        for _ in range(4):
            start = time.perf_counter()
            training.step()
            times.append(time.perf_counter() - start)
    return min(times[1:])
