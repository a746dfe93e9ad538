"""An H2O cluster: a JVM that we start and supervise on loopback, or one that is configured."""

import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path

from app.h2o_cluster.configured import ConfiguredCluster
from app.h2o_cluster.nodes import DEFAULT_USER, EmbeddedNode
from app.h2o_cluster.status import Cluster, ClusterStatus
from app.h2o_cluster.supervised import SupervisedCluster
from app.settings import AppSettings
from pipelines.runtime import H2OAddress

__all__ = ["Cluster", "ClusterStatus", "cluster_for_command", "cluster_on_demand", "open_cluster"]


@contextmanager
def open_cluster(settings: AppSettings, scratch: Path | None = None) -> Iterator[Cluster]:
    """The configured cluster, or a JVM that is starting in the background with a private folder in `scratch`."""
    if settings.h2o_url:
        with closing(ConfiguredCluster(settings)) as configured:
            yield configured
        return
    with tempfile.TemporaryDirectory(prefix="genorisk-h2o-", dir=scratch) as name:
        folder, node = Path(name).resolve(), EmbeddedNode(settings.h2o_port)
        login = DEFAULT_USER, secrets.token_urlsafe(18)
        with closing(SupervisedCluster(settings, node, login, folder, folder / "h2o.log")) as embedded:
            yield embedded


@contextmanager
def cluster_for_command() -> Iterator[Callable[[], H2OAddress]]:
    """What `Runtime(h2o=...)` takes. The JVM starts at once, beside whatever work comes before training."""
    with open_cluster(AppSettings.load()) as cluster:
        if cluster.status().state == "unavailable":
            cluster.address()  # Raises with the reason, before any long work.
        yield cluster.address


@contextmanager
def cluster_on_demand() -> Iterator[Callable[[], H2OAddress]]:
    """The same for work that may never ask: the JVM starts at the first call."""
    with ExitStack() as stack:
        settings = AppSettings.load()
        lock, opened = threading.Lock(), cache(lambda: stack.enter_context(open_cluster(settings)))

        def address() -> H2OAddress:
            with lock:
                cluster = opened()
            return cluster.address()

        yield address
