import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.http.schemas import Metrics
from app.jobs.kinds import TASKS

ENDLESS = {"hidden": [200, 200], "epochs": 10_000, "patience": 10_000}


@pytest.fixture(autouse=True)
def no_job_is_left_running(service):
    yield
    for job in service.call("GET", "/jobs").json():
        service.http.post(f"/jobs/{job['id']}/cancel")


def training_on(h2o):
    jobs = h2o.call("GET /3/Jobs")["jobs"]
    return [job for job in jobs if job["status"] in ("RUNNING", "CANCEL_PENDING") and "Deep" in job["description"]]


def keys_of(h2o, job):
    return [key for key in h2o.keys("Frames") + h2o.keys("Models") if job in key]


def child_of(service, job):
    log = str(service.home / "jobs" / job / "log.txt")
    return next(it for it in service.process.children(recursive=True) if log in [file.path for file in it.open_files()])


def test_training_publishes_metrics_artifacts_a_log_and_a_model(service, trained):
    assert (trained["progress"], trained["attempts"], trained["error"]) == (1, 1, None)
    assert {"metrics.json", "predictions.tsv", "model.zip", "report.html"} <= set(trained["artifacts"])
    metrics = service.call("GET", f"/jobs/{trained['id']}/metrics").json()
    assert next(model for model in metrics["models"] if model["name"] == metrics["best"])["test"]["auc"] > 0.7
    assert service.call("GET", f"/jobs/{trained['id']}/log").text.endswith("Done\n")
    assert service.call("GET", f"/models/{trained['model']}").json()["job"] == trained["id"]
    assert trained in service.call("GET", "/jobs", params={"state": "succeeded"}).json()


def test_metrics_fit_their_published_schema(service, trained):
    assert Metrics.model_validate(service.call("GET", f"/jobs/{trained['id']}/metrics").json()).models


def test_rest_and_the_command_give_the_same_predictions(service, trained, small_files, genorisk, tmp_path):
    genorisk("run", small_files.prefix, "--phenotypes", small_files.phenotypes, "--recipe", "linear", "--out", tmp_path)
    served = service.call("GET", f"/jobs/{trained['id']}/artifacts/predictions.tsv")
    assert served.text == (tmp_path / "predictions.tsv").read_text()


def test_only_listed_artifacts_are_served_and_none_can_run_a_script(service, trained, refused):
    artifacts = f"/jobs/{trained['id']}/artifacts"
    report = service.call("GET", f"{artifacts}/report.html")
    assert report.headers["content-security-policy"].startswith("sandbox; default-src 'none'")
    assert report.headers["x-content-type-options"] == "nosniff"
    assert service.call("GET", f"{artifacts}/predictions.tsv").headers["content-disposition"].startswith("attachment")
    for name in ("log.txt", "%2E%2E", "..%2Flog.txt", "%00"):
        refused(service.http.get(f"{artifacts}/{name}"), 404)


def test_a_simulated_cohort_becomes_a_dataset_that_outlives_its_job(service, refused):
    job = service.follow(service.submit(kind="simulate", samples=50, variants=200))
    refused(service.http.get(f"/jobs/{job['id']}/metrics"), 404, "cohort.bed")
    service.call("DELETE", f"/jobs/{job['id']}")
    assert not (service.home / "jobs" / job["id"]).exists()
    dataset = service.call("GET", f"/datasets/{job['dataset']}").json()
    assert (dataset["samples"], dataset["features"]) == (50, 200)


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"dataset": "0123456789abcdef"}, 404, "no dataset"),
        ({"dataset": "../\0"}, 404, "no dataset"),
        ({"dataset": None}, 422, "dataset"),
        ({"kind": "guess"}, 422, "'train'"),
        ({"recipe": "nope"}, 422, "linear"),
        ({"recipe": {"learners": []}}, 422, "learners"),
        ({"label": "no\0such"}, 422, "such"),
        ({"set": {"colour": 1}}, 422, "colour"),
        ({"folds": 1}, 422, "folds"),
        ({"seed": 10**400}, 422, "seed"),
        ({"sead": 1}, 422, "sead"),
        ({"seed": float("nan")}, 422, "NaN"),
        ({"label": "\ud800"}, 422, "JSON"),
    ],
)
def test_a_bad_request_is_refused_before_it_is_queued(service, dataset, refused, change, status, cause):
    before = len(service.http.get("/jobs").json())
    body = json.dumps({"kind": "train", "dataset": dataset, "recipe": "linear", **change})
    refused(service.http.post("/jobs", content=body, headers={"content-type": "application/json"}), status, cause)
    assert len(service.http.get("/jobs").json()) == before


def test_no_odd_value_of_any_setting_gets_a_server_error(service, dataset, trained):
    ids, errors = {"dataset": dataset, "model": trained["model"]}, []
    # It holds the queue, so that nothing accepted below is run.
    service.submit(kind="train", dataset=dataset, recipe="linear", folds=50)
    for kind, task in TASKS.items():
        for name in task.model_fields.keys() - {"kind"}:
            for value in ("", "a\0", 10**40, [[]], {"": None}):
                request = {"kind": kind, **{need: ids[need] for need in task.needs}, name: value}
                answer = service.http.post("/jobs", json=request)
                if answer.is_success:
                    service.http.post(f"/jobs/{answer.json()['id']}/cancel")
                errors += [request] * answer.is_server_error
    assert errors == []


def test_an_idempotency_key_gives_one_job_however_often_it_is_sent(service, dataset, refused):
    def send(**change):
        request = {"kind": "association", "dataset": dataset, **change}
        return service.http.post("/jobs", json=request, headers={"Idempotency-Key": "monday"})

    with ThreadPoolExecutor(4) as pool:
        (id,) = set(pool.map(lambda _: send().json()["id"], range(4)))
    assert service.follow(id)["state"] == "succeeded"
    assert (send().json()["id"], send().json()["attempts"]) == (id, 1)
    refused(send(kind="qc"), 409, id)


def test_a_failure_while_running_is_reported_and_not_retried(service, dataset, cohort_files, refused):
    damaged = service.upload(cohort_files)
    ahead = service.submit(kind="train", dataset=dataset, recipe="linear", folds=50)
    id = service.submit(kind="train", dataset=damaged, recipe="linear")
    (service.home / "datasets" / damaged / "matrix.bin").unlink()
    service.call("POST", f"/jobs/{ahead}/cancel")
    job = service.follow(id)
    assert (job["state"], job["attempts"], job["model"], job["artifacts"]) == ("failed", 1, None, [])
    assert job["error"] in service.call("GET", f"/jobs/{job['id']}/log").text
    refused(service.http.get(f"/jobs/{job['id']}/metrics"), 409, job["error"])
    refused(service.http.post(f"/jobs/{job['id']}/cancel"), 409, "failed")


def test_cancelling_stops_the_child_and_h2o(service, cohort_files, network_recipe, h2o, eventually, all_ended, refused):
    dataset = service.upload(cohort_files)
    running = service.submit(kind="train", dataset=dataset, recipe=network_recipe(**ENDLESS))
    waiting = service.submit(kind="association", dataset=dataset)
    eventually(lambda: training_on(h2o))
    assert eventually(lambda: service.call("GET", f"/jobs/{running}").json()["progress"]) < 1
    workers = service.call("GET", "/health").json()["workers"]
    assert [worker["jobs"] for worker in workers.pop("alive")] == [[running]]
    assert workers == {"slots": 1, "running": 1, "queued": 1}
    refused(service.http.delete(f"/datasets/{dataset}"), 409, running, waiting)
    refused(service.http.delete(f"/jobs/{running}"), 409, "Cancel")
    child = child_of(service, running)

    for job in (waiting, running, running):
        assert service.call("POST", f"/jobs/{job}/cancel").json()["state"] == "cancelled"
    eventually(lambda: all_ended([child]) and not training_on(h2o) and not keys_of(h2o, running))
    assert service.follow(service.submit(kind="association", dataset=dataset))["state"] == "succeeded"
    assert service.call("GET", f"/jobs/{waiting}").json()["attempts"] == 0
    assert service.call("GET", f"/jobs/{running}").json()["state"] == "cancelled"
    service.call("DELETE", f"/datasets/{dataset}")


def test_a_job_is_retried_when_h2o_or_its_child_dies_but_not_for_ever(
    service, dataset, trained, network_recipe, h2o, eventually
):
    def wait_for_training(attempt):
        eventually(lambda: service.call("GET", f"/jobs/{id}").json()["attempts"] == attempt)
        eventually(lambda: service.call("GET", "/health").json()["h2o"]["state"] == "ready" and training_on(h2o))

    id = service.submit(kind="train", dataset=dataset, recipe=network_recipe(**ENDLESS))
    wait_for_training(1)
    next(child for child in service.process.children() if child.name() == "java").kill()
    for attempt in (2, 3):
        wait_for_training(attempt)
        child_of(service, id).kill()
    job = service.follow(id)
    assert (job["state"], job["attempts"]) == ("failed", 3)
    assert "killed" in job["error"]
    assert "H2O died" in service.call("GET", f"/jobs/{id}/log").text
    assert not training_on(h2o) and not keys_of(h2o, id)
    # The new JVM began empty.
    assert not keys_of(h2o, trained["model"])
    assert [service.call("POST", f"/models/{trained['model']}/flow").json()["key"]] == keys_of(h2o, trained["model"])


def test_a_network_shows_in_flow_and_exports_until_it_is_deleted(service, dataset, network_recipe, h2o, refused):
    job = service.follow(service.submit(kind="train", dataset=dataset, recipe=network_recipe(epochs=3)))
    assert job["state"] == "succeeded", job["error"]
    assert keys_of(h2o, job["id"]) and not h2o.keys("Frames")
    refused(service.http.get(f"/models/{job['model']}/pgs"), 422, "linear")
    assert service.call("GET", f"/models/{job['model']}/mojo").content.startswith(b"PK")
    service.call("DELETE", f"/models/{job['model']}")
    assert not keys_of(h2o, job["id"])


def test_curves_grow_while_a_network_trains(service, dataset, network_recipe, eventually):
    id = service.submit(kind="train", dataset=dataset, recipe=network_recipe(**ENDLESS))

    def points():
        return sum(map(len, service.call("GET", f"/jobs/{id}/curves").json().values()))

    first = eventually(points)
    eventually(lambda: points() > first)
    assert service.call("GET", f"/jobs/{id}").json()["state"] == "running"


def test_a_search_that_is_asked_to_finish_succeeds_with_what_it_has(service, dataset, trained, refused):
    id = service.submit(kind="train", dataset=dataset, recipe="auto", set={"routes": ["ridge", "boosting"]})
    assert service.call("POST", f"/jobs/{id}/finish").json()["finishing"]
    job = service.follow(id)
    assert job["state"] == "succeeded" and "boosting: The search was asked to finish." in job["result"]["notes"]
    refused(service.http.post(f"/jobs/{trained['id']}/finish"), 409, "already ended")


@pytest.mark.parametrize("attempts", [1, 2], ids=["undisturbed", "killed"])
def test_a_running_search_that_is_asked_to_finish_keeps_its_routes_so_far(service, dataset, eventually, attempts):
    # So many folds that boosting lasts for seconds, and can be caught under way.
    settings = {"routes": ["ridge", "boosting", "top-ridge", "elastic-net"], "thorough": True, "inner_folds": 30}
    id = service.submit(kind="train", dataset=dataset, recipe="auto", set=settings)
    eventually(lambda: "Boosting trees" in service.call("GET", f"/jobs/{id}/log").text)
    (child := child_of(service, id)).suspend()
    service.call("POST", f"/jobs/{id}/finish")
    eventually((service.home / "genorisk-work" / id / "finish").exists)
    child.resume() if attempts == 1 else child.kill()
    job = service.follow(id)
    assert (job["state"], job["attempts"]) == ("succeeded", attempts)
    assert "elastic-net: The search was asked to finish." in job["result"]["notes"]
    names = [model["name"] for model in service.call("GET", f"/models/{job['model']}/metrics").json()["models"]]
    assert {"ridge", "boosting"} <= set(names)
