"""Asking each node how its cluster is. One node's word is not enough: it goes on listing a peer that has died."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import httpx

from app.h2o_cluster.status import PROBE_EVERY_SECONDS
from pipelines.engines.h2o.connection import cloud_problem, http_client
from pipelines.runtime import H2OAddress

_LONGEST_PROBE_SECONDS = 5
_UNREADABLE = (httpx.HTTPError, ValueError, LookupError, TypeError)


@dataclass(frozen=True)
class Fault:
    kind: Literal["gone", "broken", "silent", "unwell"]
    node: H2OAddress
    text: str

    @property
    def may_pass(self) -> bool:
        return self.kind in ("silent", "unwell")


class Probe:
    def __init__(self, nodes: Sequence[H2OAddress], size: int | None, patience: float) -> None:
        """Without a `size`, the cluster may have nodes that we cannot reach."""
        self._timeout = min(patience, _LONGEST_PROBE_SECONDS)
        self._clients = {node: http_client(node, self._timeout) for node in nodes}
        self._size = size
        self._processes: list[int] | None = None

    def fault(self) -> Fault | None:
        """The first one found, in the order of the nodes."""
        return next(filter(None, map(self._fault_of, self._clients)), None)

    def may_count_as_member(self, endpoint: str) -> bool:
        """Whether a node's cluster includes `ip:port`, or a node is too slow to say."""
        for node in self._clients:
            try:
                if any(member["ip_port"] == endpoint for member in self._cloud(node)["nodes"]):
                    return True
            except _UNREADABLE as error:
                if isinstance(error, httpx.TimeoutException):
                    return True
        return False

    def seconds_spent(self, began: float) -> float:
        """A round of probing and the pause after it. Time for which we ourselves were held up is left out."""
        return min(time.monotonic() - began, self._timeout) + PROBE_EVERY_SECONDS

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _cloud(self, node: H2OAddress) -> Any:
        return self._clients[node].get("/3/Cloud", params={"skip_ticks": "true"}).raise_for_status().json()

    def _fault_of(self, node: H2OAddress) -> Fault | None:
        try:
            return self._judge(node, self._cloud(node))
        except _UNREADABLE as error:
            if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == httpx.codes.UNAUTHORIZED:
                return Fault("broken", node, f"H2O at {node.url} refused the login.")
            text = f"H2O does not answer at {node.url} ({type(error).__name__})."
            if isinstance(error, httpx.ConnectError):
                self._processes = None
                return Fault("gone", node, text)
            return Fault("silent", node, text)

    def _judge(self, node: H2OAddress, cloud: Any) -> Fault | None:
        if self._size not in (None, size := cloud["cloud_size"]):
            return Fault("broken", node, f"H2O at {node.url} is in a cluster of {size}, not of {self._size} nodes.")
        if problem := cloud_problem(cloud, node.url):
            return Fault("unwell", node, problem)
        if self._size is None and size > 1 and cloud["locked"]:
            # A node that is restarted alone is listed as healthy again, but takes no work.
            processes = [member["pid"] for member in cloud["nodes"]]
            self._processes = self._processes or processes
            if processes != self._processes:
                return Fault("broken", node, f"A node of H2O at {node.url} was restarted alone; restart them all.")
        return None
