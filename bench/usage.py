"""Runs a command, and writes its exit code and what it used to a file, as JSON. Usage: usage.py FILE COMMAND...

A process inherits its parent's peak of memory, so the parent must be small, and not one that has imported torch.
"""

import json
import os
import sys
import time
from pathlib import Path

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
wall = time.perf_counter() - start
figures = [os.waitstatus_to_exitcode(status), wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]
Path(sys.argv[1]).write_text(json.dumps(figures))
