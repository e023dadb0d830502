"""The comparison and the reader of lists, which are the command's."""

import json
import subprocess
from typing import Any

from fakecheck.codec import Json
from fakecheck.command import native_command


class Engine:
    """It is started by the first question."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            with self._process:
                self._process.kill()  # a fork may hold its input open

    def compare(self, sample: Json, real: Json, fake: Json) -> Json:
        """The `kinds` in which they differ, and the notation of the `real` answer and of the `subject`'s."""
        return self._ask({"compare": {"sample": sample, "real": real, "subject": fake, "data_dependent": False}})

    def lines_of(self, path: str) -> list[Json]:
        return list(self._ask({"list": path})["lines"])

    def _ask(self, request: Json) -> Json:
        self._process = self._process or subprocess.Popen(
            [native_command(), "engine"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(json.dumps(request, ensure_ascii=False).encode(errors="replace") + b"\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"{native_command()} engine ended with status {self._process.wait()}")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise ValueError(reply["error"])
        return reply
