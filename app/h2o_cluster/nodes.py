"""Where a JVM listens and who its peers are. Both are found anew before each start."""

import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from app.settings import Endpoint

DEFAULT_USER = "genorisk"
_LOOPBACK = "127.0.0.1"


class NotYet(Exception):
    """The node has to wait, for the reason given."""


@dataclass(frozen=True)
class Seat:
    """Hosts are IP addresses."""

    cluster_name: str
    own: Endpoint
    peers: tuple[Endpoint, ...] = ()


class Node(Protocol):
    @property
    def endpoint(self) -> Endpoint: ...

    def seat(self) -> Seat:
        """May raise `NotYet`."""


class EmbeddedNode:
    """Alone on loopback. Without a fixed port, it keeps the one it has for as long as that is free."""

    def __init__(self, port: int | None) -> None:
        self._fixed = port is not None
        self.endpoint = Endpoint(_LOOPBACK, port) if port else _free_endpoint()

    def seat(self) -> Seat:
        if not self._fixed and not is_free(self.endpoint):
            self.endpoint = _free_endpoint()
        return Seat(f"genorisk-{secrets.token_hex(6)}", self.endpoint)


@dataclass(frozen=True)
class NamedNode:
    """One of a list of names. H2O resolves names only once, and a container has none until it runs."""

    endpoint: Endpoint
    members: tuple[Endpoint, ...]

    def seat(self) -> Seat:
        peers = tuple(_resolved(member) for member in self.members if member != self.endpoint)
        return Seat("genorisk", _resolved(self.endpoint), peers)


def is_free(endpoint: Endpoint) -> bool:
    """H2O serves HTTP on one port and talks to its nodes on the next."""
    with (
        suppress(OSError, OverflowError),
        socket.create_server(endpoint),
        socket.create_server((endpoint.host, endpoint.port + 1)),
    ):
        return True
    return False


def _free_endpoint() -> Endpoint:
    while True:
        with socket.create_server((_LOOPBACK, 0)) as probe:
            endpoint = Endpoint(*probe.getsockname())
        if is_free(endpoint):
            return endpoint


def _resolved(endpoint: Endpoint) -> Endpoint:
    try:
        return Endpoint(socket.gethostbyname(endpoint.host), endpoint.port)
    except socket.gaierror:
        raise NotYet(f"Waiting for the name {endpoint.host} of GENORISK_H2O_NODES to resolve.") from None
