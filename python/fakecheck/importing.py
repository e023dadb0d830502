"""Runs code in the middle of the import of torch."""

import importlib
import sys
import types
from collections.abc import Callable


def import_torch(before_each: Callable[[str], None]) -> None:
    """`before_each` gets the name of each module that the import is about to look for."""
    finder = types.SimpleNamespace(find_spec=lambda name, *_, **__: before_each(name))  # it finds none
    sys.meta_path.insert(0, finder)
    try:
        importlib.import_module("torch")
    finally:
        sys.meta_path.remove(finder)
