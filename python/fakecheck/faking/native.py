"""Loads the library of fake tensors into this process."""

import ctypes
import dataclasses
import functools
import re
import subprocess
from collections.abc import Callable
from typing import Any

import torch

from fakecheck.command import native_command
from fakecheck.faking import errors


@dataclasses.dataclass(frozen=True)
class Native:
    mode: Any  # the class of fake/python/bridge.cpp
    is_fake: Callable[[int], bool]
    library: torch.library.Library


@functools.cache
def native() -> Native:
    command = native_command()
    built = re.search(r"LibTorch (\d+\.\d+)", subprocess.check_output([command, "--version"], text=True))
    if not built or not f"{torch.__version__}".startswith(f"{built[1]}."):
        raise RuntimeError(
            f"fake_mode needs a fakecheck that was built for this torch, {torch.__version__}, but this one was built "
            f"{f'for {built[1]}' if built else 'without torch 2.10 or later'}. Install it again with pip's "
            "--force-reinstall --no-cache-dir"
        )
    is_fake = ctypes.CDLL(str(command.parents[1] / "lib" / "libfakecheck_python.so")).fakecheck_is_fake
    is_fake.argtypes, is_fake.restype = [ctypes.c_void_p], ctypes.c_bool
    library = torch.library.Library("_fakecheck", "FRAGMENT")
    library.define("fail(str kind, str op, str message) -> ()")
    library.impl("fail", errors.fail, "CompositeImplicitAutograd")
    return Native(torch.classes._fakecheck.Mode, is_fake, library)


def is_fake(value: object) -> bool:
    return isinstance(value, torch.Tensor) and native().is_fake(value._cdata)
