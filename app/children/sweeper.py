"""Removing what children leave on H2O, on a thread of its own: a frozen cluster must hold up no job."""

import threading
import time

from app.h2o_cluster import Cluster
from app.h2o_keys import clear_job

_PAUSE_SECONDS = 0.05
_WAIT_SECONDS = 30


class Sweeper:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lock = cluster, threading.Lock()
        self._pending: list[str] = []

    def add(self, name: str) -> None:
        """Stop the work of the `Runtime` with this `job`, and remove its keys, as soon as the cluster answers."""
        if self._cluster.status().address is None:
            return
        with self._lock:
            self._pending.append(name)
            if len(self._pending) == 1:
                threading.Thread(target=self._sweep, name="h2o-sweeper", daemon=True).start()

    def wait(self) -> None:
        """Until nothing is pending, or the cluster does not answer."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while self._pending and self._is_ready() and time.monotonic() < deadline:
            time.sleep(_PAUSE_SECONDS)

    def _is_ready(self) -> bool:
        return self._cluster.status().state == "ready"

    def _sweep(self) -> None:
        while True:
            while not self._is_ready():
                time.sleep(10 * _PAUSE_SECONDS)
            clear_job(self._cluster, self._pending[0])
            # A cluster that froze meanwhile goes on with the work when it wakes.
            if self._is_ready():
                with self._lock:
                    del self._pending[0]
                    if not self._pending:
                        return
