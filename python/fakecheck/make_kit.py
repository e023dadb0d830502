"""Packs samples and the modules that record their answers as one Python program, for `fakecheck kit`.

Usage: python make_kit.py KIT.pyz. It reads samples on descriptor 3 up to an empty line, and answers there with JSON.
"""

import itertools
import json
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

MODULES = ("calls", "codec", "dry", "importing", "inputs", "kit", "openmp_file", "settings", "subjects", "worker")


def pack(samples: Iterable[bytes], path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with zipfile.ZipFile(Path(folder) / path.name, "w", zipfile.ZIP_DEFLATED) as kit:
            kit.writestr("__main__.py", "from fakecheck.kit import main\n\nmain()\n")
            kit.writestr("fakecheck/__init__.py", "")
            for name in (*(f"{module}.py" for module in MODULES), "error_texts.txt"):
                kit.write(Path(__file__).with_name(name), f"fakecheck/{name}")
            with kit.open("samples.jsonl", "w", force_zip64=True) as packed:
                packed.writelines(samples)
        os.replace(Path(folder) / path.name, path)


def main() -> None:
    with open(3, "rb", closefd=False) as lines, open(3, "w", encoding="utf-8") as reply:
        try:
            pack(itertools.takewhile(bytes.strip, lines), Path(sys.argv[1]))
            print("{}", file=reply)
        except OSError as error:
            print(json.dumps({"failed": str(error)}), file=reply)


if __name__ == "__main__":
    main()
