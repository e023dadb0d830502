"""The `fakecheck` command of a wheel: runs the native one against this environment's torch."""

import importlib.util
import os
import signal
import sys
from pathlib import Path


def main() -> None:
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        print(
            f"fakecheck: {sys.executable} has no torch. Install the version that fakecheck was built with.",
            file=sys.stderr,
        )
        sys.exit(2)
    os.environ.setdefault("FAKECHECK_LIBTORCH", str(Path(torch.origin).parent / "lib"))
    os.environ.setdefault("FAKECHECK_PYTHON", sys.executable)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would outlast the exec
    command = Path(__file__).parent / "native" / "bin" / "fakecheck"
    os.execv(command, [str(command), *sys.argv[1:]])
