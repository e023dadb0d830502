"""The Python side of fakecheck: the worker behind the Python subjects, and the recorder of examples."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fakecheck.recorder import record

__all__ = ["record"]


def __getattr__(name: str) -> Any:
    """Imports torch only for those who record, so that the command starts at once."""
    if name != "record":
        raise AttributeError(f"module 'fakecheck' has no attribute {name!r}")
    from fakecheck.recorder import record

    return record
