"""Removing what children leave on H2O, on a thread of its own: a frozen cluster must hold up no job."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from functools import partial

from app.h2o_cluster import Cluster
from app.h2o_cluster.supervised import SupervisedCluster
from app.home import Home
from pipelines.engines.h2o.keys import remove_job_keys, remove_working_keys
from pipelines.engines.h2o.renewal import renew_keys
from pipelines.errors import EngineError
from pipelines.runtime import H2OAddress

Chore = Callable[[H2OAddress], None]

LOANS_BETWEEN_RENEWALS = 10
_PAUSE_SECONDS = 0.05
_WAIT_SECONDS = 30

logger = logging.getLogger(__name__)


class Sweeper:
    def __init__(self, cluster: Cluster, home: Home) -> None:
        self._cluster, self._home, self._lock = cluster, home, threading.RLock()
        self._pending: list[Chore] = []
        self._loans, self._borrowers = 0, 0

    def clear_job(self, name: str) -> None:
        """Stop the work of the `Runtime` with this `job`, and remove its keys, as soon as the cluster answers."""
        self._add(partial(remove_job_keys, job=name))

    def clear_uploads(self, jobs: Collection[str]) -> None:
        if jobs:
            self._add(partial(remove_working_keys, ids=jobs))

    def wait(self) -> None:
        """Until nothing is pending, or the cluster does not answer."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while self._pending and self._is_ready() and time.monotonic() < deadline:
            time.sleep(_PAUSE_SECONDS)

    def lend(self) -> bool:
        """Whether a child may begin to use the cluster now. If so, call `take_back` when the child has ended."""
        with self._lock:
            # Only of a JVM of our own do we know every user.
            is_unused = isinstance(self._cluster, SupervisedCluster) and not self._borrowers
            if is_unused and self._loans >= LOANS_BETWEEN_RENEWALS:
                self._loans = 0
                self._add(self._renew)
            if self._renew in self._pending:
                return False
            self._loans += 1
            self._borrowers += 1
            return True

    def take_back(self) -> None:
        with self._lock:
            self._borrowers -= 1

    def _renew(self, address: H2OAddress) -> None:
        with self._home.draft() as folder:
            renew_keys(address, folder)

    def _add(self, chore: Chore) -> None:
        if self._cluster.status().address is None:
            return
        with self._lock:
            self._pending.append(chore)
            if len(self._pending) == 1:
                threading.Thread(target=self._sweep, name="h2o-sweeper", daemon=True).start()

    def _is_ready(self) -> bool:
        return self._cluster.status().state == "ready"

    def _sweep(self) -> None:
        while True:
            status = self._cluster.status()
            if status.state != "ready" or status.address is None:
                time.sleep(10 * _PAUSE_SECONDS)
                continue
            try:
                self._pending[0](status.address)
            except (EngineError, OSError) as error:
                logger.warning("Keys were not removed from H2O: %s", error)
            # A cluster that froze meanwhile goes on with the work when it wakes.
            if self._is_ready():
                with self._lock:
                    del self._pending[0]
                    if not self._pending:
                        return
