"""A process that imports the library once, and of which each child is a fork. Importing takes longer than a small job.

It does no work of its own, so a fork inherits no data, no lock that is held and no GPU context.
"""

import gc
import importlib
import os
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any

import pipelines
from app.processes import TiedProcess, tie_to
from app.stages.board import code_version
from app.threads import limit_threads
from pipelines.memory import keep_freed_memory

# In the order of need. The rest of the library follows.
_FIRST = ("app.children.work", "pipelines.kernels.genotypes", "pipelines.study")
# What the default recipe imports only when it gets that far, which takes seconds. None of it starts a thread or a GPU.
_LAST = ("xgboost", "torch")
_TORCH_ENGINE = "pipelines.engines.torch"


class Template:
    """The service's end. Safe to share between threads."""

    def __init__(self, threads: int | None) -> None:
        self._lock = threading.Lock()
        self._control, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-u", "-m", "app.children", str(threads or 0)]
            self._process = TiedProcess(command, None, {}, theirs.fileno())

    @property
    def is_alive(self) -> bool:
        return self._process.exit_status() is None

    def ask(self, request: int | None, *descriptors: int) -> Any:
        """None asks for a fork and gives its id; that id asks for its exit status. Raises `EOFError` if it has died."""
        with self._lock:
            try:
                self._control.send(request)
                for descriptor in descriptors:
                    send_handle(self._control, descriptor, self._process.pid)
                return self._control.recv()
            except OSError:
                raise EOFError from None

    def close(self) -> None:
        with self._process, self._lock:
            self._control.close()


class Fork:
    """Like a `TiedProcess`, it has a session of its own, which is killed however we end."""

    def __init__(self, template: Template, channel: Connection) -> None:
        self._template = template
        self._status: int | None = None
        theirs, self._lifeline = Pipe(duplex=False)
        with theirs:
            answer = template.ask(None, channel.fileno(), theirs.fileno())
        if isinstance(answer, OSError):
            raise answer
        self._pid: int = answer

    def exit_status(self, wait_seconds: float = 0) -> int | None:
        """None while it runs; minus the signal's number if one ended it."""
        started = time.monotonic()
        while self._status is None:
            try:
                self._status = self._template.ask(self._pid)
            except EOFError:
                self._lifeline.close()
                self._status = -signal.SIGKILL
            if self._status is not None or (waited := time.monotonic() - started) >= wait_seconds:
                break
            time.sleep(min(0.002 + waited / 10, 0.1))
        return self._status

    def stop(self, grace_seconds: float = 0) -> None:
        """Ask it to end, and kill it after the grace."""
        if grace_seconds:
            self._end(signal.SIGTERM, grace_seconds)
        self._lifeline.close()
        self._end(signal.SIGKILL, float("inf"))

    def _end(self, how: signal.Signals, wait_seconds: float) -> None:
        # Its id stays its own until we have been told its status.
        if self.exit_status() is None:
            with suppress(ProcessLookupError):
                os.kill(self._pid, how)
            self.exit_status(wait_seconds)


def serve_forks(threads: int | None) -> Connection:
    """The template's end. It returns only in a fork, with that fork's channel to the service."""
    control = Connection(os.dup(1))
    os.dup2(2, 1)
    limit_threads(threads)
    keep_freed_memory()
    code_version()  # of the code that is imported now, whatever is installed by the time of a job
    waiting = _modules()
    with suppress(EOFError):
        while True:
            while not control.poll() and (module := next(waiting, None)):
                importlib.import_module(module)
            if (pid := control.recv()) is not None:
                ended, status = os.waitpid(pid, os.WNOHANG)
                control.send(os.waitstatus_to_exitcode(status) if ended else None)
            elif channel := _fork(control):
                return channel
    sys.exit()


def _fork(control: Connection) -> Connection | None:
    channel, lifeline = recv_handle(control), recv_handle(control)
    os.set_inheritable(channel, False)
    # A collection in the fork would otherwise copy every page that holds an object.
    gc.freeze()
    try:
        answer: int | OSError = os.fork()
    except OSError as error:
        answer = error
    if answer == 0:
        control.close()
        tie_to(lifeline)
        return Connection(channel)
    control.send(answer)
    os.close(channel)
    os.close(lifeline)
    return None


def _modules() -> Iterator[str]:
    yield from _FIRST
    for module in pkgutil.walk_packages(pipelines.__path__, "pipelines."):
        if not module.name.startswith(_TORCH_ENGINE):
            yield module.name
    yield from filter(find_spec, _LAST)
