"""Forks a process for each socket that it is handed, so that a whole run imports torch once."""

import contextlib
import ctypes
import os
import select
import signal
import socket
import traceback
from collections.abc import Callable
from typing import NoReturn

from fakecheck.worker import PR_SET_PDEATHSIG, cause_of_exit


class ForkServer:
    """Each byte on `channel` comes with a socket. A fork runs `serve` with that socket in the channel's place.

    If the fork dies, the line "died: CAUSE" goes to its socket. If the socket is closed, the fork is killed.
    """

    def __init__(self, channel: int, serve: Callable[[], None]) -> None:
        self._channel = socket.socket(fileno=channel)
        self._serve = serve
        self._poll = select.poll()
        self._poll.register(channel, select.POLLIN)
        self._pids: dict[int, int] = {}  # by socket
        self._sockets: dict[int, int] = {}  # by the pipe that closes when their fork ends

    def accept(self) -> None:
        """Waits for the next socket. Raises SystemExit if none can come."""
        _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            raise SystemExit
        ended, alive = os.pipe()
        parent, pid = os.getpid(), os.fork()
        if pid == 0:
            self._run_fork(descriptors[0], parent)
        os.close(alive)
        self._pids[descriptors[0]], self._sockets[ended] = pid, descriptors[0]
        self._poll.register(descriptors[0], select.POLLHUP)
        self._poll.register(ended, select.POLLHUP)

    def run(self) -> NoReturn:
        while True:
            descriptor, _ = self._poll.poll()[0]
            if descriptor in self._pids:
                self._poll.unregister(descriptor)
                os.kill(self._pids[descriptor], signal.SIGKILL)
            elif descriptor in self._sockets:
                self._reap(descriptor)
            else:
                self.accept()

    def _run_fork(self, connection: int, parent: int) -> NoReturn:
        try:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            os.dup2(connection, self._channel.fileno(), inheritable=False)
            for descriptor in (connection, *self._pids, *self._sockets):
                os.close(descriptor)
            if os.getppid() == parent:
                self._serve()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _reap(self, ended: int) -> None:
        connection = self._sockets.pop(ended)
        cause = cause_of_exit(os.waitstatus_to_exitcode(os.waitpid(self._pids.pop(connection), 0)[1]))
        with contextlib.suppress(OSError):
            os.write(connection, f"died: {cause}\n".encode())
        for descriptor in (ended, connection):
            with contextlib.suppress(KeyError):
                self._poll.unregister(descriptor)
            os.close(descriptor)
