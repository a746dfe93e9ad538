"""An API and two workers as processes, on each database, with each of them failing in turn."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from app.client import Client
from app.processes import TiedProcess
from pipelines.engines.h2o.connection import Connection

FOLDS = {"kind": "train", "recipe": "linear", "folds": 6}
ENDLESS = {"hidden": [100, 100], "epochs": 10_000, "patience": 10_000}
QUICK = {"kind": "simulate", "samples": 20, "variants": 20}


class Lab:
    def __init__(self, home, settings, start_service, start_worker, eventually):
        self.home, self.settings, self.stack, self.workers = home, settings, ExitStack(), {}
        self._start_service, self._start_worker, self._eventually = start_service, start_worker, eventually

    def start_api(self):
        self.api = self.stack.enter_context(self._start_service(self.home, embedded_worker=False, **self.settings))

    def start_worker(self):
        worker = self.stack.enter_context(self._start_worker(self.home, **self.settings))
        self.workers[worker.id] = worker
        return worker

    def job(self, id):
        return self.api.call("GET", f"/jobs/{id}").json()

    def log(self, id):
        return self.api.call("GET", f"/jobs/{id}/log").text

    def alive(self):
        return {worker["id"]: worker for worker in self.api.call("GET", "/health").json()["workers"]["alive"]}

    def children_of(self, id):
        """By worker, the process that works on the job."""
        found, log = {}, str(self.home / "jobs" / id / "log.txt")
        for name, worker in self.workers.items():
            with suppress(psutil.Error):
                for child in worker.children(recursive=True):
                    if child.name() != "sh" and log in [file.path for file in child.open_files()]:
                        found[name] = child
        return found

    def hold_leader(self, id, attempt):
        """Pause the attempt's process, so that the job cannot end before the test has done its damage."""

        def leader():
            job = self.job(id)
            assert job["state"] in ("queued", "running"), self.log(id)
            child = job["attempts"] == attempt and job["state"] == "running" and self.children_of(id).get(job["worker"])
            return child and (self.workers[job["worker"]], child)

        worker, child = self._eventually(leader)
        child.suspend()
        return worker, child

    def finished_folds(self, id):
        return list((self.home / "genorisk-work" / id).glob("stages/*/folds-*/result"))

    def predictions(self, id):
        job = self.api.follow(id)
        assert job["state"] == "succeeded", self.log(id)
        assert self.log(id).count("Done\n") == 1
        assert [model["job"] for model in self.api.call("GET", "/models").json()].count(id) == 1
        return self.api.call("GET", f"/jobs/{id}/artifacts/predictions.tsv").text

    @contextmanager
    def sqlite_locked(self):
        with ExitStack() as stack:
            for path in self.home.glob("*.sqlite"):
                stack.enter_context(closing(sqlite3.connect(path, timeout=60))).execute("BEGIN IMMEDIATE")
            yield


@pytest.fixture(scope="module", autouse=True)
def slow_folds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("slow_folds")), prepend=os.pathsep)
        yield


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def lab(request, start_service, start_worker, tmp_path_factory, cohort_files, h2o_address, eventually):
    settings = {f"h2o_{name}": value for name, value in vars(h2o_address()).items()}
    settings |= {"threads": 1, "worker_timeout": 6}
    server = request.getfixturevalue("postgresql") if request.param == "postgresql" else None
    settings |= server.new_database() if server else {}
    it = Lab(tmp_path_factory.mktemp("lab") / "home", settings, start_service, start_worker, eventually)
    it.server = server
    with it.stack:
        # At once, on an empty database.
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda start: start(), [it.start_api, it.start_worker, it.start_worker]))
        it.dataset = it.api.upload(cohort_files)
        yield it


@pytest.fixture(autouse=True)
def nothing_is_left_behind(request, eventually):
    lab = request.getfixturevalue("lab") if "lab" in request.fixturenames else None
    yield
    if lab:
        jobs = [job["id"] for job in lab.api.call("GET", "/jobs").json()]
        for job in jobs:
            lab.api.http.post(f"/jobs/{job}/cancel")
        eventually(lambda: not any(map(lab.children_of, jobs)) and not any(lab.home.glob("genorisk-work/*")))


@pytest.fixture(scope="module")
def undisturbed(small_files, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    data = [small_files.prefix, "--phenotypes", small_files.phenotypes]
    options = ["--recipe", "linear", "--folds", str(FOLDS["folds"]), "--threads", "1", "--out", out]
    subprocess.run([sys.executable, "-m", "app", "run", *data, *options], check=True, capture_output=True)
    return (out / "predictions.tsv").read_text()


def family_of(process):
    """Not the shell beside it, which ties it to this test run."""
    children = [child for child in process.children() if child.name() != "sh"]
    return children + [grandchild for child in children for grandchild in child.children(recursive=True)]


def training_on(h2o, job):
    active = [it for it in h2o.call("GET /3/Jobs")["jobs"] if it["status"] in ("RUNNING", "CANCEL_PENDING")]
    return {it["dest"]["name"] for it in active if "Deep" in it["description"] and job in it["dest"]["name"]}


def test_a_job_survives_sigkill_of_its_child_the_api_and_its_worker(lab, undisturbed, eventually, all_ended):
    id = lab.api.submit(dataset=lab.dataset, **FOLDS)
    eventually(lambda: lab.finished_folds(id))
    _, child = lab.hold_leader(id, attempt=1)
    progress = lab.job(id)["progress"]
    child.kill()
    worker, _ = lab.hold_leader(id, attempt=2)
    assert lab.job(id)["progress"] >= progress > 0

    family = family_of(lab.api.process) + family_of(worker)
    lab.api.process.kill()
    worker.kill()
    eventually(lambda: all_ended([lab.api.process, worker, *family]))
    lab.start_api()
    assert lab.predictions(id) == undisturbed
    assert (lab.job(id)["attempts"], lab.job(id)["worker"]) == (3, *lab.alive())
    assert "Got folds-" in lab.log(id).partition("Attempt 3")[2]
    assert lab.start_worker().id == worker.id


def test_a_frozen_worker_loses_its_job_and_publishes_nothing_when_it_wakes(lab, undisturbed, eventually, all_ended):
    id = lab.api.submit(dataset=lab.dataset, **FOLDS)
    worker, child = lab.hold_leader(id, attempt=1)
    # SQLite cannot take its lock back from a frozen process.
    with lab.sqlite_locked():
        worker.suspend()
        eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
    try:
        # Left to itself, the child gets as far as handing in its result.
        child.resume()
        assert lab.predictions(id) == undisturbed
        before = lab.job(id), (lab.home / "models" / id).stat().st_ino
        assert before[0]["attempts"] == 2 and worker.id not in (before[0]["worker"], *lab.alive())
    finally:
        worker.resume()
    eventually(lambda: worker.id in lab.alive() and all_ended([child]))
    assert lab.predictions(id) == undisturbed
    assert (lab.job(id), (lab.home / "models" / id).stat().st_ino) == before


def test_an_idle_worker_takes_folds_and_a_database_outage_loses_nothing(lab, undisturbed, eventually, refused):
    id = lab.api.submit(dataset=lab.dataset, **FOLDS)
    work = lab.home / "genorisk-work" / id
    eventually(lambda: list(work.glob("shifts/*/*.parcel")))
    worker, child = lab.hold_leader(id, attempt=1)
    (helper,) = set(lab.workers) - {worker.id}
    assert lab.alive()[helper]["helping"] == [id]
    finished = len(lab.finished_folds(id))
    eventually(lambda: len(lab.finished_folds(id)) > finished)

    with ExitStack() as outage:
        if lab.server:
            lab.server.stop()
            outage.callback(lab.server.start)
            refused(lab.api.http.get(f"/jobs/{id}"), 503, "database is unavailable")
        else:
            outage.enter_context(lab.sqlite_locked())
        began = time.monotonic()
        child.resume()
        eventually(lambda: list(work.glob("shifts/*/model/model.zip")))
        eventually(lambda: time.monotonic() > began + lab.settings["worker_timeout"])
    assert lab.predictions(id) == undisturbed
    assert lab.job(id)["attempts"] == 1
    assert re.search(rf"Got folds-\d from {helper}", lab.log(id))


def test_a_full_disk_fails_the_job_and_harms_nothing(lab, eventually):
    id = lab.api.submit(dataset=lab.dataset, **FOLDS)
    (artifacts,) = eventually(lambda: list((lab.home / "genorisk-work" / id).glob("shifts/*/artifacts")))
    (artifacts / "predictions.tsv").symlink_to("/dev/full")
    job = lab.api.follow(id)
    assert (job["state"], job["attempts"], job["artifacts"], job["model"]) == ("failed", 1, [], None)
    assert "disk of the data folder is full" in job["error"] and not job["refused"]
    assert not (lab.home / "models" / id).exists() and not (lab.home / "jobs" / id / "artifacts").exists()
    assert lab.api.follow(lab.api.submit(**QUICK))["state"] == "succeeded"


def test_a_disk_that_fills_under_sqlite_still_takes_the_failure_and_a_deletion(tmp_path, cohort_files, eventually):
    small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=32m tmpfs "$0" && exec "$@"', tmp_path]
    if subprocess.run([*small_disk, "true"], capture_output=True).returncode:
        pytest.skip("a private file system cannot be mounted here")
    serve = [*small_disk, sys.executable, "-m", "app", "serve", "--port", "0", "--home", tmp_path / "home"]
    ours, theirs = os.pipe()
    with os.fdopen(ours) as output, TiedProcess(serve, None, {"GENORISK_JAVA": "/absent"}, theirs) as process:
        os.close(theirs)
        api, disk = Client(re.search("http://[^/]+", output.readline())[0]), Path(f"/proc/{process.pid}/root{tmp_path}")
        dataset = api.upload(cohort_files)
        id = api.submit(dataset=dataset, **FOLDS)
        eventually(lambda: api.call("GET", f"/jobs/{id}").json()["progress"])
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(32 << 20))
        job = api.follow(id)
        assert (job["state"], job["attempts"], job["artifacts"]) == ("failed", 1, []) and "is full" in job["error"]
        api.call("DELETE", f"/datasets/{dataset}")
        (disk / "filler").unlink()
        assert api.follow(api.submit(**QUICK))["state"] == "succeeded"


def test_a_job_that_is_always_killed_for_memory_fails_and_spares_its_worker(lab):
    id = lab.api.submit(dataset=lab.dataset, **FOLDS)
    for attempt in (1, 2, 3):
        _, child = lab.hold_leader(id, attempt)
        assert Path(f"/proc/{child.pid}/oom_score_adj").read_text() == "1000\n"
        child.kill()
    job = lab.api.follow(id)
    assert (job["state"], job["attempts"], job["artifacts"]) == ("failed", 3, [])
    assert "lack of memory" in job["error"] and len(lab.alive()) == 2


def test_a_killed_helper_and_a_cancel_leave_no_work_on_h2o(lab, network_recipe, h2o_address, eventually, refused):
    id = lab.api.submit(kind="train", dataset=lab.dataset, recipe=network_recipe(**ENDLESS), folds=2)
    with Connection(h2o_address()) as h2o:
        first_two = eventually(lambda: len(found := training_on(h2o, id)) == 2 and found)
        (helper,) = set(lab.workers) - {lab.job(id)["worker"]}
        lab.workers[helper].kill()
        eventually(lambda: len(training_on(h2o, id) & first_two) == 1)
        lab.start_worker()
        eventually(lambda: len(training_on(h2o, id)) == 2)
        assert lab.job(id)["attempts"] == 1
        refused(lab.api.http.delete(f"/datasets/{lab.dataset}"), 409, id)

        lab.api.call("POST", f"/jobs/{id}/cancel")
        eventually(lambda: not lab.children_of(id) and not training_on(h2o, id))
        eventually(lambda: not [key for key in h2o.keys("Frames") + h2o.keys("Models") if id in key])


def test_racing_requests_with_one_key_make_one_job_that_runs_once(lab):
    def send(_):
        return lab.api.call("POST", "/jobs", json=QUICK, headers={"Idempotency-Key": "race"}).json()["id"]

    with ThreadPoolExecutor(8) as pool:
        (id,) = set(pool.map(send, range(16)))
    assert (lab.api.follow(id)["state"], lab.log(id).count("Attempt")) == ("succeeded", 1)


def test_nul_long_text_and_huge_numbers_are_no_server_error(lab, cohort_files):
    files = [("files", (path.name, path.read_bytes())) for path in cohort_files]
    assert lab.api.http.post("/datasets", files=files, data={"name": "a\0b"}).status_code in (201, 422)
    recipe = {"name": "a\0b", "description": "\0", "learners": [{"kind": "logistic"}]}
    answers = [
        lab.api.http.post("/jobs", json={"kind": "train", "dataset": lab.dataset, "recipe": recipe}),
        lab.api.http.post("/jobs", json={"kind": "train", "dataset": "\0"}),
        lab.api.http.post("/jobs", json=QUICK | {"seed": 2**32 - 1}, headers={"Idempotency-Key": b"\xff" * 255}),
        lab.api.http.post("/jobs", json=QUICK | {"seed": 10**400}),
        lab.api.http.post("/jobs", json={"kind": "qc", "dataset": "x" * 10**5}),
        lab.api.http.get("/jobs", params={"limit": 10**9, "offset": 10**9}),
        *(lab.api.http.get(path) for path in ("/jobs/%00", "/jobs?state=%00", "/datasets/%00", "/jobs", "/datasets")),
    ]
    assert not [answer.request.url for answer in answers if answer.is_server_error]


def test_torch_jobs_wait_for_a_gpu_worker_only_while_one_lives(lab, start_worker, network_recipe, eventually):
    pytest.importorskip("torch")
    request = {"kind": "train", "dataset": lab.dataset, "recipe": network_recipe(engine="torch", **ENDLESS)}
    with start_worker(lab.home, queues="gpu", **lab.settings) as gpu:
        first, second = lab.api.submit(**request), lab.api.submit(**request)
        assert eventually(lambda: lab.job(first)["worker"]) == gpu.id
        assert lab.api.follow(lab.api.submit(**QUICK))["worker"] in lab.workers
        assert (lab.job(second)["queue"], lab.job(second)["state"]) == ("gpu", "queued")
    for id in (first, second):
        eventually(lambda id=id: lab.job(id)["worker"] in lab.workers)
        assert lab.job(id)["attempts"] == 1, "an orderly stop costs no attempt"


def test_a_service_with_only_a_gpu_worker_is_degraded(start_service, h2o_address, tmp_path):
    settings = {f"h2o_{name}": value for name, value in vars(h2o_address()).items()}
    with start_service(tmp_path, queues="gpu", **settings) as service:
        health = service.call("GET", "/health").json()
    assert (health["status"], health["h2o"]["state"], len(health["workers"]["alive"])) == ("degraded", "ready", 1)


@pytest.mark.parametrize("database", [pytest.param("sqlite", marks=pytest.mark.slow), "postgresql"])
def test_a_killed_or_frozen_h2o_costs_an_attempt_and_never_hangs_a_job(
    request, database, start_service, tmp_path, cohort_files, network_recipe, eventually, all_ended
):
    settings = request.getfixturevalue("postgresql").new_database() if database == "postgresql" else {}
    with start_service(tmp_path / "home", h2o_patience=6, max_attempts=2, **settings) as service:
        id = service.submit(kind="train", dataset=service.upload(cohort_files), recipe=network_recipe(**ENDLESS))

        def is_training(attempt):
            log = service.call("GET", f"/jobs/{id}/log").text
            return "Training" in log.partition(f"Attempt {attempt}")[2]

        for attempt, fault in ((1, signal.SIGKILL), (2, signal.SIGSTOP)):
            eventually(lambda attempt=attempt: is_training(attempt))
            jvm = next(child for child in service.process.children() if child.name() == "java")
            jvm.send_signal(fault)
        job = service.follow(id)
        assert (job["state"], job["attempts"]) == ("failed", 2) and "H2O" in job["error"]
        eventually(lambda: all_ended([jvm]))
