"""A cluster that something else runs. We can only tell when it is sick."""

import threading
import time
from contextlib import closing
from dataclasses import replace

import httpx

from app.h2o_cluster.probe import Probe
from app.h2o_cluster.status import PROBE_EVERY_SECONDS, START_SECONDS, Cluster
from app.settings import AppSettings
from pipelines.runtime import H2OAddress

_ADVICE = "Check that all of its nodes run, and GENORISK_H2O_URL, GENORISK_H2O_USER and GENORISK_H2O_PASSWORD."


class ConfiguredCluster(Cluster):
    def __init__(self, settings: AppSettings) -> None:
        """Returns after the first probe, so that the cluster is never said to be starting."""
        password = settings.h2o_password.get_secret_value() if settings.h2o_password else None
        address = H2OAddress(str(settings.h2o_url).rstrip("/"), settings.h2o_user, password)
        super().__init__(address, settings.flow_url)
        url = httpx.URL(address.url)
        nodes = [replace(address, url=str(url.copy_with(host=host, port=port))) for host, port in settings.h2o_members]
        self._patience = settings.h2o_patience
        self._probe = Probe([address, *nodes], len(nodes) or None, self._patience)
        self._ailing_seconds = 0.0
        self._look()
        threading.Thread(target=self._watch, name="h2o-probe", daemon=True).start()

    def _watch(self) -> None:
        with closing(self._probe):
            while not self._closing.wait(PROBE_EVERY_SECONDS):
                self._look()

    def _look(self) -> None:
        began = time.monotonic()
        fault = self._probe.fault()
        if fault is None:
            self._status, self._ailing_seconds = self._status.confirmed(began), 0.0
            return
        self._ailing_seconds += self._probe.seconds_spent(began)
        if not fault.may_pass or self._status.state != "ready" or self._ailing_seconds >= self._patience:
            may_be_restarting = self._ailing_seconds < self._patience + START_SECONDS
            self._status = self._status.lost("unavailable", f"{fault.text} {_ADVICE}", may_be_restarting)
