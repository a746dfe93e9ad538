"""Child processes that cannot outlive this one, even if it gets SIGKILL."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Self

# The command replaces the shell. A subshell beside it waits on a pipe that only we can write to; the kernel
# closes that pipe however we end, and the subshell then kills its process group.
_WATCHER = "(read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &"
_WATCHED = f'exec 3<&0; {_WATCHER} exec "$@" </dev/null 3<&-'


def tie_to(lifeline: int) -> None:
    """Give this process a session of its own, which is killed when the pipe's other end is closed."""
    os.setsid()
    subprocess.run(["/bin/sh", "-c", f"exec 3<&0; {_WATCHER}"], stdin=lifeline, check=True)
    os.close(lifeline)


class TiedProcess:
    """Runs in a session of its own, so Ctrl-C reaches only us and we choose the order of shutting down."""

    def __init__(
        self, command: Sequence[str | Path], log: Path | None, environment: Mapping[str, str], stdout: int | None = None
    ) -> None:
        """Without a `log`, errors go where ours do."""
        with log.open("ab") if log else nullcontext() as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHED, "genorisk-watch", *command],
                stdin=subprocess.PIPE,
                stdout=output if stdout is None else stdout,
                stderr=output,
                env={**os.environ, **environment},
                start_new_session=True,
                umask=0o077,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def exit_status(self, wait_seconds: float = 0) -> int | None:
        """None while it runs; minus the signal's number if one ended it."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(wait_seconds)
        return None

    def stop(self, grace_seconds: float = 0) -> None:
        """Ask it to end, and kill it after the grace."""
        if grace_seconds:
            self._process.send_signal(signal.SIGTERM)
            self.exit_status(grace_seconds)
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._process.__exit__(None, None, None)
