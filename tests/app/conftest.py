import time
from contextlib import contextmanager

import psutil
import pytest

from app.client import local_service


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
        environment = {f"GENORISK_{name.upper()}": str(value) for name, value in settings.items()}
        with local_service(home, environment) as (client, process):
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
