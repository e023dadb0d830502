"""The OpenMP of LLVM and of Intel makes a file in /dev/shm for each process, which only a normal exit removes."""

import contextlib
import os
import sys

from fakecheck import importing


def _unlink() -> None:
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")


def import_torch() -> None:
    """The file appears early in an import that takes seconds, during which the process may be killed."""
    importing.import_torch(lambda _name: _unlink())
    remove()


def remove() -> None:
    """First has OpenMP make the file, which a fork leaves until its first call."""
    sys.modules["torch"].get_num_threads()
    _unlink()
