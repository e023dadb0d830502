"""Compares fake_mode's peak of memory with a real run's, on five training steps.

Usage: PYTHONPATH=python python bench/memory.py [NULL_DRIVER_FOLDER]

On the CPU the real peak is the profiler's. With a folder, such as build/lib/fakecheck/null_cuda, and a CUDA build of
torch, it is the caching allocator's in a dry run.
"""

import itertools
import sys
from collections.abc import Callable

from fakecheck.dry import NullDriver

DEVICE = "cuda" if len(sys.argv) > 1 and NullDriver(sys.argv[1], 80) else "cpu"

import torch  # noqa: E402
from torch import nn  # noqa: E402

import fakecheck  # noqa: E402

MADE_UP_BYTES = 7_777_777  # kChosenSize in null_cuda/api.h


def convolutions() -> nn.Module:
    blocks = [
        (nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in itertools.pairwise([3] + [64] * 8)
    ]
    return nn.Sequential(*itertools.chain(*blocks), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))


def encoder(*before: nn.Module, dropout: float, classes: int) -> nn.Module:
    layers = [nn.TransformerEncoderLayer(256, 4, 1024, dropout, batch_first=True) for _ in range(4)]
    return nn.Sequential(*before, *layers, nn.Linear(256, classes), nn.Flatten(0, 1))


def perceptron() -> nn.Module:
    return nn.Sequential(*(each for _ in range(6) for each in (nn.Linear(1024, 1024), nn.GELU())))


MODELS: dict[str, tuple[Callable[[], nn.Module], Callable[[], torch.Tensor], Callable[..., torch.optim.Optimizer]]] = {
    "perceptron, AdamW": (perceptron, lambda: torch.randn(512, 1024), torch.optim.AdamW),
    "convolutions, momentum": (
        convolutions,
        lambda: torch.randn(16, 3, 48, 48),
        lambda parameters: torch.optim.SGD(parameters, momentum=0.9),
    ),
    "encoder, SGD": (lambda: encoder(dropout=0, classes=10), lambda: torch.randn(16, 128, 256), torch.optim.SGD),
    "encoder with dropout, Adam": (
        lambda: encoder(dropout=0.1, classes=10),
        lambda: torch.randn(8, 256, 256),
        torch.optim.Adam,
    ),
    "language model, AdamW": (
        lambda: encoder(nn.Embedding(16_000, 256), dropout=0, classes=16_000),
        lambda: torch.randint(16_000, (8, 128)),
        torch.optim.AdamW,
    ),
}


def train(name: str) -> None:
    make_model, make_batch, make_optimizer = MODELS[name]
    model = make_model().to(DEVICE)
    optimizer = make_optimizer(model.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        logits = model(make_batch().to(DEVICE))
        nn.functional.cross_entropy(logits, torch.zeros(len(logits), dtype=torch.long, device=DEVICE)).backward()
        optimizer.step()


def real_peak(name: str) -> int:
    if DEVICE == "cuda":
        train(name)  # cuBLAS takes its workspaces, and keeps them
        torch.cuda.reset_peak_memory_stats()
        workspaces = torch.cuda.memory_allocated()
        train(name)
        # The null driver makes up the size of cuDNN's reserve for each batch norm.
        norms = sum(isinstance(each, nn.BatchNorm2d) for each in MODELS[name][0]().modules())
        return torch.cuda.max_memory_allocated() - workspaces - norms * MADE_UP_BYTES
    with torch.profiler.profile(profile_memory=True) as profile:
        train(name)
    assert profile.profiler and profile.profiler.kineto_results
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(itertools.accumulate(int(event.nbytes()) for event in events if event.name() == "[memory]"))


def main() -> None:
    print("| training step | real, MiB | fake, MiB | off by |\n|---|---|---|---|")
    for name in MODELS:
        real = real_peak(name)
        with fakecheck.fake_mode(gpu="sm80") as mode:
            train(name)
        fake = mode.peak_memory().bytes
        print(f"| {name} | {real / 2**20:.1f} | {fake / 2**20:.1f} | {fake / real - 1:+.1%} |")


if __name__ == "__main__":
    main()
