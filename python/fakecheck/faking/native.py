"""Loads the library of fake tensors into this process."""

import ctypes
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch

from fakecheck.faking import errors
from fakecheck.faking.loading import library_path


@dataclasses.dataclass(frozen=True)
class Native:
    mode: Any  # the class of fake/python/bridge.cpp
    is_fake: Callable[[int], bool]
    library: torch.library.Library


@functools.cache
def native() -> Native:
    is_fake = ctypes.CDLL(str(library_path("python", str(torch.__version__)))).fakecheck_is_fake
    is_fake.argtypes, is_fake.restype = [ctypes.c_void_p], ctypes.c_bool
    library = torch.library.Library("_fakecheck", "FRAGMENT")
    library.define("fail(str kind, str op, str message) -> ()")
    library.impl("fail", errors.fail, "CompositeImplicitAutograd")
    return Native(torch.classes._fakecheck.Mode, is_fake, library)


def is_fake(value: object) -> bool:
    return isinstance(value, torch.Tensor) and native().is_fake(value._cdata)
