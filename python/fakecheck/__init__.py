"""The Python side of fakecheck: the worker behind the Python subjects, and the recorder of examples."""

from fakecheck.recorder import record

__all__ = ["record"]
