"""Finds the native libraries, and loads the one that must come before torch's extension module."""

import ctypes
import importlib
import re
import subprocess
from pathlib import Path

from fakecheck.command import native_command


def library_path(name: str, torch_version: str) -> Path:
    """Raises RuntimeError unless it was built for that torch."""
    command = native_command()
    built = re.search(r"LibTorch (\d+\.\d+)", subprocess.check_output([command, "--version"], text=True))
    if not built or not torch_version.startswith(f"{built[1]}."):
        raise RuntimeError(
            f"fake_mode needs a fakecheck that was built for this torch, {torch_version}, but this one was built "
            f"{f'for {built[1]}' if built else 'without torch 2.10 or later'}. Install it again with pip's "
            "--force-reinstall --no-cache-dir"
        )
    return command.parents[1] / "lib" / f"libfakecheck_{name}.so"


def load_cuda_hooks_before(module: str) -> None:
    """LibTorch reads its CUDA hooks once, as it starts. Without a GPU, only ours let autograd take CUDA tensors."""
    if module != "torch._C":  # by then, torch has loaded what LibTorch depends on
        return
    version = importlib.import_module("torch.version")
    try:
        hooks = library_path("cuda_hooks", version.__version__)
    except (RuntimeError, FileNotFoundError):
        return  # `fake_mode` says so when it is called, and torch must not be left half imported
    ctypes.CDLL(str((Path(str(version.__file__)).parent / "lib" / "libtorch.so").resolve()))
    ctypes.CDLL(str(hooks))
