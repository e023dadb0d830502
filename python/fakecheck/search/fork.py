"""Calls an object's methods in a fork, so that a kernel that crashes or hangs costs one call."""

import contextlib
import ctypes
import faulthandler
import gc
import logging
import os
import random
import resource
import signal
import sys
import warnings
from collections.abc import Iterator
from multiprocessing import connection
from pathlib import Path
from typing import Any

import torch

from fakecheck import openmp_file
from fakecheck.worker import PR_SET_PDEATHSIG, cause_of_exit


class CrashError(Exception):
    """Its text is a signal's name, or "timeout"."""


@contextlib.contextmanager
def _plainly() -> Iterator[None]:
    """FakeTensorMode logs a traceback for each invalid call, and a compiled kernel would be compiled for each call."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        eagerly = torch.compiler.set_stance("force_eager")
        with warnings.catch_warnings(), torch.inference_mode(False), torch.enable_grad(), eagerly:
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


@contextlib.contextmanager
def _same_random_state(devices: list[torch.device]) -> Iterator[None]:
    numpy = sys.modules.get("numpy.random")
    python_state, numpy_state = random.getstate(), numpy and numpy.get_state()
    try:
        with torch.random.fork_rng(devices, device_type=devices[0].type if devices else "cuda"):
            yield
    finally:
        random.setstate(python_state)
        if numpy:
            numpy.set_state(numpy_state)


def _settle_in(spare_bytes: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    gc.freeze()
    faulthandler.disable()
    torch.set_num_threads(1)  # OpenMP's threads are not copied
    openmp_file.remove()
    if not os.environ.get("FAKECHECK_VERBOSE"):
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")
        os.dup2(sys.stdout.fileno(), 1)
        os.dup2(sys.stdout.fileno(), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = [limit for limit in resource.getrlimit(resource.RLIMIT_AS) if limit != resource.RLIM_INFINITY]
    resource.setrlimit(resource.RLIMIT_AS, (min([mapped + spare_bytes, *limits]),) * 2)


class Fork:
    """With `devices`, whose drivers don't survive a fork, the calls are made in this process."""

    def __init__(self, target: Any, devices: list[torch.device], spare_bytes: int) -> None:
        self.forks = not devices
        self._target, self._devices, self._spare_bytes = target, devices, spare_bytes
        self._child: tuple[int, connection.Connection] | None = None

    def ask(self, seconds: float, method: str, *args: Any) -> Any:
        if not self.forks:
            return self.ask_here(method, *args)
        is_fresh = self._child is None
        _, pipe = self._child = self._child or self._start()
        try:
            pipe.send((method, args))
            if not pipe.poll(seconds):
                self.stop()
                raise CrashError("timeout")
            answer = pipe.recv()
        except (EOFError, ConnectionError):
            raise CrashError(self.stop()) from None
        if not isinstance(answer, BaseException):
            return answer
        if is_fresh:
            raise answer
        self.stop()  # an earlier call may have written over the fork's memory
        return self.ask(seconds, method, *args)

    def ask_here(self, method: str, *args: Any) -> Any:
        with _plainly(), _same_random_state(self._devices):
            return getattr(self._target, method)(*args)

    def stop(self) -> str:
        """How the fork ended. The next call makes a fresh one."""
        if self._child is None:
            return ""
        (pid, pipe), self._child = self._child, None
        os.kill(pid, signal.SIGKILL)
        pipe.close()
        return cause_of_exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))

    def _start(self) -> tuple[int, connection.Connection]:
        ours, theirs = connection.Pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of a fork in a process that has threads
            pid = os.fork()
        if pid == 0:
            try:
                ours.close()
                _settle_in(self._spare_bytes)
                with _plainly():
                    self._serve(theirs)
            finally:
                os._exit(1)
        theirs.close()
        return pid, ours

    def _serve(self, pipe: connection.Connection) -> None:
        while True:
            method, args = pipe.recv()
            try:
                answer = getattr(self._target, method)(*args)
            except Exception as error:
                answer = error
            pipe.send(answer)
