"""A JVM of our own, started again whenever it dies, freezes or loses a peer.

A node that is restarted never rejoins its cluster, so all of them have to restart together. Two rules bring that
about with no coordinator: a node ends when a peer is gone, and does not start while a peer still counts it as a member.
"""

import logging
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import psutil

from app.h2o_cluster.jvm import ENVIRONMENT, prepare_jvm
from app.h2o_cluster.nodes import Node, NotYet, Seat
from app.h2o_cluster.probe import Probe
from app.h2o_cluster.status import PROBE_EVERY_SECONDS, START_SECONDS, Cluster, ClusterStatus
from app.java import find_java
from app.processes import TiedProcess
from app.settings import AppSettings, Endpoint
from pipelines.errors import EngineError
from pipelines.runtime import H2OAddress

_START_ATTEMPTS = 3
_BUSY_SHARE_OF_A_CORE = 0.02
_PATIENCE_WHEN_BUSY = 10
"""How many times longer a fault is borne if it may be a long garbage collection, here or on a peer."""
_DIED = "H2O died. If it ran out of memory, raise GENORISK_H2O_MEMORY."

logger = logging.getLogger(__name__)


class SupervisedCluster(Cluster):
    def __init__(
        self, settings: AppSettings, node: Node, login: tuple[str, str], folder: Path, log: Path | None
    ) -> None:
        """Without a `log`, the JVM writes where we do."""
        self._settings, self._node, self._login, self._folder, self._log = settings, node, login, folder, log
        super().__init__(self._address_of(node.endpoint), settings.flow_url)
        self._process: TiedProcess | None = None
        self._supervisor = threading.Thread(target=self._supervise, name="h2o-supervisor", daemon=True)
        try:
            self._java = find_java(settings.java)
        except EngineError as error:
            self._give_up(str(error))
        else:
            self._supervisor.start()

    def status(self) -> ClusterStatus:
        status, process = self._status, self._process
        if status.state == "ready" and process and process.exit_status() is not None:
            return status.lost("starting", _DIED, expected=True)
        return status

    def close(self) -> None:
        super().close()
        if self._supervisor.is_alive():
            self._supervisor.join()

    def _address_of(self, endpoint: Endpoint) -> H2OAddress:
        return H2OAddress(f"http://{endpoint}", *self._login)

    def _probe(self, *endpoints: Endpoint) -> closing[Probe]:
        return closing(Probe(list(map(self._address_of, endpoints)), len(endpoints), self._settings.h2o_patience))

    def _give_up(self, problem: str) -> None:
        self._status = replace(self._status.lost("unavailable", problem, expected=False), address=None)

    def _wait_because(self, problem: str) -> None:
        if problem != self._status.problem:
            logger.warning("%s", problem)
        self._status = self._status.lost("starting", problem, expected=True)

    def _supervise(self) -> None:
        problem, failed_starts = "H2O has been shut down.", 0
        try:
            while not self._closing.is_set():
                try:
                    failure = self._run_jvm(self._vacant_seat())
                except NotYet as reason:
                    self._wait_because(str(reason))
                    self._closing.wait(PROBE_EVERY_SECONDS)
                    continue
                failed_starts = failed_starts + 1 if failure else 0
                if failed_starts == _START_ATTEMPTS:
                    problem = f"H2O did not start. {failure}{self._last_words()}"
                    break
        except OSError as error:
            problem = f"H2O could not be started: {error}"
        finally:
            self._give_up(problem)

    def _last_words(self) -> str:
        lines = self._log.read_text(errors="replace").strip().splitlines()[-5:] if self._log else []
        return "\n".join([" Its last words:", *lines]) if lines else ""

    def _vacant_seat(self) -> Seat:
        seat = self._node.seat()
        with self._probe(*seat.peers) as peers:
            if peers.may_count_as_member(str(seat.own)):
                raise NotYet("Waiting for the other H2O nodes to leave the old cluster.")
        return seat

    def _run_jvm(self, seat: Seat) -> str | None:
        """Returns when the JVM has ended. If its cluster never became ready, returns why."""
        self._status = replace(self._status, address=self._address_of(seat.own))
        command = prepare_jvm(self._java, self._settings, seat, self._login, self._folder)
        with TiedProcess(command, self._log, ENVIRONMENT) as process, self._probe(seat.own, *seat.peers) as probe:
            self._process = process
            if failure := self._await_cluster(process, probe):
                return failure
            if problem := self._await_loss(process, probe):
                self._wait_because(problem)
        return None

    def _await_cluster(self, process: TiedProcess, probe: Probe) -> str | None:
        deadline = time.monotonic() + START_SECONDS
        while not self._closing.wait(0.05):
            if (ended := process.exit_status()) is not None:
                return f"Java ended with status {ended}."
            began = time.monotonic()
            if (fault := probe.fault()) is None:
                self._status = self._status.confirmed(began)
                break
            # Our own node is asked first, so it has the peer that is gone as a member.
            if began > deadline or (fault.kind == "gone" and fault.node != self._status.address):
                return fault.text
        return None

    def _await_loss(self, process: TiedProcess, probe: Probe) -> str | None:
        """Returns what went wrong, or None if we are closing."""
        strain = 0.0
        while not self._closing.wait(PROBE_EVERY_SECONDS):
            began, worked_before = time.monotonic(), _cpu_seconds(process)
            fault = probe.fault()
            if process.exit_status() is not None:
                return _DIED
            if fault is None:
                self._status, strain = self._status.confirmed(began), 0.0
                continue
            if not fault.may_pass:
                return fault.text
            # A silent peer is left to its own supervisor, which can see whether it is working.
            spent = probe.seconds_spent(began)
            idle = _cpu_seconds(process) - worked_before < _BUSY_SHARE_OF_A_CORE * spent
            frozen = fault.kind == "silent" and fault.node == self._status.address and idle
            strain += spent if frozen else spent / _PATIENCE_WHEN_BUSY
            if strain >= self._settings.h2o_patience:
                return f"{fault.text} It was taken for frozen; if it is only slow, raise GENORISK_H2O_PATIENCE."
        return None


def _cpu_seconds(process: TiedProcess) -> float:
    with suppress(psutil.NoSuchProcess):
        times = psutil.Process(process.pid).cpu_times()
        return times.user + times.system
    return 0.0
