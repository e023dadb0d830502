"""Finds the native command, and runs it against this environment's torch as a wheel's `fakecheck`."""

import importlib.util
import os
import signal
import sys
from pathlib import Path


def native_command() -> Path:
    """That of the wheel or the prefix that this package is installed in, or of $FAKECHECK_BUILD, or of the checkout."""
    package = Path(__file__).resolve().parent
    if (package / "native").is_dir():
        prefix = package / "native"
    elif package.parts[-4:-1] == ("share", "fakecheck", "python"):
        prefix = package.parents[3]
    else:
        prefix = Path(os.environ.get("FAKECHECK_BUILD") or package.parents[1] / "build")
    command = prefix.resolve() / "bin" / "fakecheck"
    if not command.is_file():
        raise FileNotFoundError(
            f"fakecheck's native command is missing: there is no {command}. Install fakecheck with pip, build the "
            "checkout with scripts/build, or set FAKECHECK_BUILD to a build folder"
        )
    return command


def main() -> None:
    torch = importlib.util.find_spec("torch")
    if torch is not None and torch.origin is not None:
        # Conda's is a link, and finds its own dependencies only from where it really is.
        library = (Path(torch.origin).parent / "lib" / "libtorch.so").resolve()
        os.environ.setdefault("FAKECHECK_LIBTORCH", str(library.parent))
    os.environ.setdefault("FAKECHECK_PYTHON", sys.executable)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would outlast the exec
    command = native_command()
    os.execv(command, [str(command), *sys.argv[1:]])
