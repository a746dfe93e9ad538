"""What is known of a cluster. One thread watches it, so that asking costs nothing."""

import threading
import time
from dataclasses import dataclass, replace
from typing import Literal

from pipelines.errors import EngineError
from pipelines.runtime import H2OAddress

START_SECONDS = 180
PROBE_EVERY_SECONDS = 0.5


@dataclass(frozen=True)
class ClusterStatus:
    state: Literal["starting", "ready", "unavailable"]
    address: H2OAddress | None = None
    problem: str | None = None
    expected: bool = False
    """It is not ready, but is worth waiting for."""
    generation: int = 0
    """Goes up whenever a ready cluster is lost, and with it the work on it."""
    confirmed_at: float = 0.0
    """When the last good probe began, by `time.monotonic`. An error from before then was not the cluster's loss."""
    published_flow_url: str | None = None

    @property
    def flow_url(self) -> str | None:
        return (self.published_flow_url or f"{self.address.url}/flow/index.html") if self.address else None

    def confirmed(self, at: float) -> "ClusterStatus":
        return replace(self, state="ready", problem=None, expected=False, confirmed_at=at)

    def lost(self, state: Literal["starting", "unavailable"], problem: str | None, expected: bool) -> "ClusterStatus":
        generation = self.generation + (self.state == "ready")
        return replace(self, state=state, problem=problem, expected=expected, generation=generation)


class Cluster:
    def __init__(self, address: H2OAddress, flow_url: str | None) -> None:
        self._status = ClusterStatus("starting", address, expected=True, published_flow_url=flow_url)
        self._closing = threading.Event()

    def status(self) -> ClusterStatus:
        return self._status

    def address(self) -> H2OAddress:
        """Blocks while the cluster starts. Raises `EngineError` if it is unavailable."""
        while (status := self.status()).state == "starting":
            time.sleep(0.02)
        if status.state != "ready" or status.address is None:
            raise EngineError(status.problem)
        return status.address

    def close(self) -> None:
        self._closing.set()
