"""Runs clang-tidy on a build's sources, skipping each whose text, headers, flags and checks passed before.

Usage: tidy.py BUILD_FOLDER CACHE_FOLDER [SOURCE...]
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def files_read(build: Path) -> dict[Path, list[Path]]:
    """For each object file, this project's files that its compilation read."""
    listing = subprocess.run(["ninja", "-C", build, "-t", "deps"], capture_output=True, text=True, check=True).stdout
    found = {}
    for block in filter(None, listing.split("\n\n")):
        heading, *names = block.splitlines()
        paths = (Path(os.path.normpath(build / name.strip())) for name in names)
        found[build / heading.partition(": #deps")[0]] = [
            path for path in paths if path.is_relative_to(ROOT) and not path.is_relative_to(build)
        ]
    return found


def passes(source: str, build: Path, stamp: Path) -> bool:
    if stamp.exists():
        return True
    done = subprocess.run(["clang-tidy", "--quiet", "-p", build, source], capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    build, cache, *only = (Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    read = files_read(build)
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0))))) as pool:
        checks = []
        for unit in json.loads((build / "compile_commands.json").read_text()):
            source = Path(unit["file"])
            if source.is_relative_to(build) or (only and source not in only):
                continue
            inputs = [ROOT / ".clang-tidy", *sorted(read[build / unit["output"]])]
            key = unit["command"].replace(str(ROOT), "") + "".join(map(digest, inputs))
            checks.append(pool.submit(passes, unit["file"], build, cache / hashlib.sha256(key.encode()).hexdigest()))
    return 0 if all(check.result() for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
