import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
import pytest

from app.client import local_service
from app.processes import TiedProcess
from pipelines.engines.h2o.connection import Connection
from pipelines.runtime import H2OAddress


class PostgreSQL:
    """A real server on loopback, with a password."""

    def __init__(self, programs, folder):
        self._programs, self._data, self._log = programs, folder / "data", folder / "log.txt"
        self.password = secrets.token_urlsafe(12) + "%@/"
        (folder / "password").write_text(self.password)
        self._as_owner = []
        if os.geteuid() == 0:  # which PostgreSQL refuses
            self._as_owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
            for path in (folder, folder / "password"):
                shutil.chown(path, "postgres")
        login = ["--username=genorisk", "--auth=scram-sha-256", f"--pwfile={folder / 'password'}"]
        initdb = [programs / "initdb", self._data, *login, "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([*self._as_owner, *initdb], check=True, capture_output=True, cwd=folder)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        command = [*self._as_owner, self._programs / "postgres", "-D", self._data, *options]
        self._process = TiedProcess(command, self._log, {})
        while subprocess.run([self._programs / "pg_isready", "-q", *options[:4]]).returncode:
            assert self._process.exit_status(0.05) is None, self._log.read_text()

    def stop(self):
        """Drops every connection at once."""
        with self._process as process:
            subprocess.run([*self._as_owner, self._programs / "pg_ctl", "stop", "-s", "-m", "fast", "-D", self._data])
            process.exit_status(30)

    def new_database(self):
        """The settings of an empty database, for `start_service` and `start_worker`."""
        name, server = f"test_{secrets.token_hex(4)}", f"postgresql://genorisk@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", password=self.password, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return {"database_url": f"{server}/{name}", "database_password": self.password}


@pytest.fixture(scope="session")
def postgresql():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        pytest.skip("PostgreSQL is not installed")
    # Not under tmp_path, which only this user may enter.
    with tempfile.TemporaryDirectory(prefix="genorisk-postgresql-") as folder:
        server = PostgreSQL(found[-1].parent, Path(folder))
        server.start()
        yield server
        server.stop()


def as_environment(settings):
    return {f"GENORISK_{name.upper()}": str(value) for name, value in settings.items()}


@pytest.fixture(scope="session")
def start_worker():
    """`with start_worker(home, threads=1) as worker`: a `psutil.Process` that also has its `.id`, once it is up."""

    @contextmanager
    def start(home, **settings):
        command = [sys.executable, "-P", "-m", "app", "worker", "--home", str(home)]
        ours, theirs = os.pipe()
        with os.fdopen(ours) as output, TiedProcess(command, None, as_environment(settings), theirs) as process:
            os.close(theirs)
            worker = psutil.Process(process.pid)
            worker.id = output.readline().split()[1]
            try:
                yield worker
            finally:
                process.stop(30)

    return start


@pytest.fixture(scope="session")
def eventually():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.05)
        return value

    return wait


@pytest.fixture(scope="session")
def all_ended():
    def has_ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return lambda processes: all(map(has_ended, processes))


@pytest.fixture(scope="session")
def start_service():
    """`with start_service(home, max_attempts=2) as service`: a `Client` that also has `.home` and `.process`."""

    @contextmanager
    def start(home, **settings):
        with local_service(home, as_environment(settings)) as (client, process):
            client.home, client.process = home, psutil.Process(process.pid)
            yield client

    return start


@pytest.fixture(scope="session")
def data_root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="session")
def service(start_service, tmp_path_factory, data_root):
    """One real server with its own H2O. Tests leave no job running on it."""
    with start_service(tmp_path_factory.mktemp("service") / "home", data_root=data_root, max_upload_bytes=2**29) as it:
        yield it


@pytest.fixture(scope="session")
def h2o_login(eventually):
    """`h2o_login(service)` is the address of its own JVM, once that is ready."""

    def login(service):
        health = eventually(lambda: (it := service.call("GET", "/health").json())["h2o"]["state"] == "ready" and it)
        user, password = (line.split()[1] for line in (service.home / "flow-login.txt").read_text().splitlines())
        return H2OAddress(health["flow_url"].removesuffix("/flow/index.html"), user, password)

    return login


@pytest.fixture
def h2o(service, h2o_login):
    with Connection(h2o_login(service)) as connection:
        yield connection


@pytest.fixture(scope="session")
def cohort_files(small_files):
    return [*(small_files.prefix.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")), small_files.phenotypes]


@pytest.fixture(scope="session")
def dataset(service, cohort_files):
    return service.upload(cohort_files)


@pytest.fixture(scope="session")
def trained(service, dataset):
    job = service.follow(service.submit(kind="train", dataset=dataset, recipe="linear"))
    assert job["state"] == "succeeded", job["error"]
    return job


@pytest.fixture(scope="session")
def network_recipe():
    def recipe(**settings):
        return {
            "steps": [{"kind": "association", "thresholds": [0.01]}],
            "learners": [{"kind": "classifier", **settings}],
        }

    return recipe


@pytest.fixture(scope="session")
def refused():
    def check(response, status, *words):
        assert response.status_code == status, response.text
        assert list(response.json()) == ["detail"]
        for word in words:
            assert word in response.json()["detail"]

    return check
