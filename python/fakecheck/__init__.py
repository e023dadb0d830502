"""Checks the fake kernels of PyTorch ops against their real kernels, and writes them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fakecheck.checking.api import CheckError, check
    from fakecheck.faking.errors import DataDependentError, FakeError, UnsupportedOpError
    from fakecheck.faking.mode import fake_mode
    from fakecheck.recorder import record
    from fakecheck.suggesting.api import suggest

__all__ = [
    "CheckError",
    "DataDependentError",
    "FakeError",
    "UnsupportedOpError",
    "check",
    "fake_mode",
    "record",
    "suggest",
]
_HOMES = {
    "CheckError": "checking.api",
    "DataDependentError": "faking.errors",
    "FakeError": "faking.errors",
    "UnsupportedOpError": "faking.errors",
    "check": "checking.api",
    "fake_mode": "faking.mode",
    "record": "recorder",
    "suggest": "suggesting.api",
}


def __getattr__(name: str) -> Any:
    """Imports torch only for those who need it, so that the command starts at once."""
    if name not in _HOMES:
        raise AttributeError(f"module 'fakecheck' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fakecheck.{_HOMES[name]}"), name)
