"""An H2O cluster: a JVM that we start and supervise on loopback, or one that is configured.

Whoever can call H2O can run code as its user, so ours always has a login. `h2o.init()` is not used: it multicasts,
and attaches to whatever listens on its port.
"""

import hashlib
import importlib.util
import logging
import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import httpx

from app.java import find_java
from app.processes import TiedProcess
from app.settings import AppSettings
from pipelines.engines.h2o.connection import http_client
from pipelines.errors import EngineError
from pipelines.runtime import H2OAddress
from pipelines.threads import thread_count

_LOOPBACK = "127.0.0.1"
_USER = "genorisk"
_START_SECONDS = 180
_START_ATTEMPTS = 3
_PROBE_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClusterStatus:
    state: Literal["starting", "ready", "unavailable"]
    address: H2OAddress | None = None
    problem: str | None = None

    @property
    def flow_url(self) -> str | None:
        return f"{self.address.url}/flow/index.html" if self.address else None


class Cluster(Protocol):
    def status(self) -> ClusterStatus: ...

    def address(self) -> H2OAddress:
        """Blocks until the cluster is ready, or raises `EngineError`."""


class ConfiguredCluster:
    def __init__(self, address: H2OAddress) -> None:
        self._address = address
        self._client = http_client(address, _PROBE_SECONDS)

    def status(self) -> ClusterStatus:
        problem = _problem(self._client)
        return ClusterStatus("unavailable" if problem else "ready", self._address, problem)

    def address(self) -> H2OAddress:
        if problem := _problem(self._client):
            raise EngineError(f"{problem} Check GENORISK_H2O_URL, GENORISK_H2O_USER and GENORISK_H2O_PASSWORD.")
        return self._address


class LocalCluster:
    """One JVM, started again whenever it dies. It keeps its login and, if still free, its port."""

    def __init__(self, settings: AppSettings, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        self._log = folder / "h2o.log"
        self._password = secrets.token_urlsafe(18)
        self._port = settings.h2o_port or _free_port_pair()
        self._process: TiedProcess | None = None
        self._status = ClusterStatus("starting", self._address())
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, name="h2o-supervisor", daemon=True)
        try:
            self._java = find_java(settings.java)
        except EngineError as error:
            self._status = ClusterStatus("unavailable", problem=str(error))
        else:
            self._supervisor.start()

    def status(self) -> ClusterStatus:
        status, process = self._status, self._process
        if status.state == "ready" and process and process.exit_status() is not None:
            return ClusterStatus("starting", status.address)
        return status

    def address(self) -> H2OAddress:
        while (status := self.status()).state == "starting":
            time.sleep(0.02)
        if status.address is None:
            raise EngineError(status.problem)
        return status.address

    def close(self) -> None:
        self._closing.set()
        if self._supervisor.is_alive():
            self._supervisor.join()

    def _address(self) -> H2OAddress:
        return H2OAddress(f"http://{_LOOPBACK}:{self._port}", _USER, self._password)

    def _supervise(self) -> None:
        problem, failed_starts = "H2O has been shut down.", 0
        try:
            while not self._closing.is_set() and failed_starts < _START_ATTEMPTS:
                failed_starts = 0 if self._run_jvm() else failed_starts + 1
            if not self._closing.is_set():
                last_lines = self._log.read_text(errors="replace").strip().splitlines()[-5:]
                problem = "H2O did not start. Its last words:\n" + "\n".join(last_lines)
        except OSError as error:
            problem = f"H2O could not be started: {error}"
        finally:
            self._status = ClusterStatus("unavailable", problem=problem)

    def _run_jvm(self) -> bool:
        """Returns when the JVM has ended, with whether it ever became ready."""
        if not self._settings.h2o_port and not _pair_is_free(self._port):
            self._port = _free_port_pair()
        address = self._address()
        self._status = ClusterStatus("starting", address)
        deadline, ready = time.monotonic() + _START_SECONDS, False
        with (
            TiedProcess(self._prepare(), self._log, {"DO_NOT_TRACK": "1"}) as process,
            http_client(address, _PROBE_SECONDS) as client,
        ):
            self._process = process
            while process.exit_status() is None and (ready or time.monotonic() < deadline):
                if self._closing.wait(0.2 if ready else 0.05):
                    return ready
                if not ready and _problem(client) is None:
                    ready, self._status = True, ClusterStatus("ready", address)
            self._status = ClusterStatus("starting", address)
            if ready:
                logger.warning("H2O ended with status %s; starting it again.", process.exit_status())
        return ready

    def _prepare(self) -> list[str | Path]:
        """Write the JVM's files and return its command."""
        login, nodes = self._folder / "login.properties", self._folder / "nodes.txt"
        login.touch(mode=0o600)
        # MD5 is the only digest that H2O's login reads; the password is 144 random bits.
        login.write_text(f"{_USER}: MD5:{hashlib.md5(self._password.encode(), usedforsecurity=False).hexdigest()}\n")
        nodes.write_text(f"{_LOOPBACK}:{self._port}\n")
        memory = self._settings.h2o_memory
        return [
            self._java,
            f"-Xmx{memory}" if memory else "-XX:MaxRAMPercentage=50.0",
            "-XX:+UseParallelGC",
            "-XX:+ExitOnOutOfMemoryError",
            "-XX:-UsePerfData",
            # H2O takes the sign of every weight at every step, and Java 17's intrinsic for that branches on it.
            *("-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockDiagnosticVMOptions", "-XX:-UseSignumIntrinsic"),
            f"-Djava.io.tmpdir={self._folder}",
            "-Dsys.ai.h2o.telemetry.disabled=true",
            *("-jar", _jar()),
            *("-name", f"genorisk-{secrets.token_hex(6)}"),
            # -ip alone leaves HTTP on every interface, and without a flatfile H2O multicasts.
            *("-ip", _LOOPBACK, "-web_ip", _LOOPBACK, "-port", str(self._port), "-flatfile", nodes),
            *("-hash_login", "-login_conf", login),
            *("-nthreads", str(max(4, self._settings.threads or thread_count()))),
            *("-ice_root", self._folder, "-flow_dir", self._folder / "flows", "-log_level", "WARN"),
        ]


@contextmanager
def open_cluster(settings: AppSettings, scratch: Path | None = None) -> Iterator[Cluster]:
    """The configured cluster, or a JVM that is starting in the background with a private folder in `scratch`."""
    if settings.h2o_url:
        password = settings.h2o_password.get_secret_value() if settings.h2o_password else None
        yield ConfiguredCluster(H2OAddress(str(settings.h2o_url).rstrip("/"), settings.h2o_user, password))
        return
    with tempfile.TemporaryDirectory(prefix="genorisk-h2o-", dir=scratch) as folder:
        cluster = LocalCluster(settings, Path(folder).resolve())
        try:
            yield cluster
        finally:
            cluster.close()


@contextmanager
def cluster_for_command() -> Iterator[Callable[[], H2OAddress]]:
    """What `Runtime(h2o=...)` takes. The JVM starts at once, beside whatever work comes before training."""
    with open_cluster(AppSettings.load()) as cluster:
        if cluster.status().state == "unavailable":
            cluster.address()  # Raises with the reason, before any long work.
        yield cluster.address


def _jar() -> Path:
    """Found without importing h2o, which takes a second."""
    package = importlib.util.find_spec("h2o")
    if package is None or package.origin is None:
        raise FileNotFoundError("the h2o package is not installed")
    return Path(package.origin).parent / "backend" / "bin" / "h2o.jar"


def _problem(client: httpx.Client) -> str | None:
    """Why the cluster cannot take work, if so."""
    try:
        answer = client.get("/3/Cloud")
        if answer.status_code == httpx.codes.UNAUTHORIZED:
            return f"H2O at {client.base_url} refused the login."
        cloud = answer.raise_for_status().json()
        healthy = cloud["consensus"] and cloud["cloud_healthy"] and cloud["cloud_size"] > 0
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        return f"H2O does not answer at {client.base_url} ({type(error).__name__})."
    return None if healthy else f"The H2O cluster at {client.base_url} is not healthy."


def _free_port_pair() -> int:
    """H2O serves HTTP on one port and talks to its nodes on the next."""
    while True:
        with socket.create_server((_LOOPBACK, 0)) as probe:
            port = probe.getsockname()[1]
        if _pair_is_free(port):
            return port


def _pair_is_free(port: int) -> bool:
    with (
        suppress(OSError, OverflowError),
        socket.create_server((_LOOPBACK, port)),
        socket.create_server((_LOOPBACK, port + 1)),
    ):
        return True
    return False
