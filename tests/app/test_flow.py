"""What the service leaves on H2O: the models in Flow, and nothing that grows."""

import time

import pytest

from pipelines.engines.h2o.connection import Connection
from pipelines.engines.h2o.keys import MODELS_KEPT_IN_FLOW, working_prefix
from pipelines.engines.h2o.workspace import Workspace
from pipelines.runtime import H2OAddress, Runtime


@pytest.fixture
def h2o(service, eventually):
    health = eventually(lambda: (it := service.call("GET", "/health").json())["h2o"]["state"] == "ready" and it)
    user, password = (line.split()[1] for line in (service.home / "flow-login.txt").read_text().splitlines())
    with Connection(H2OAddress(health["flow_url"].removesuffix("/flow/index.html"), user, password)) as connection:
        yield connection


@pytest.fixture
def train_network(service, dataset, network_recipe):
    def train():
        job = service.follow(service.submit(kind="train", dataset=dataset, recipe=network_recipe(epochs=1)))
        assert job["state"] == "succeeded", job["error"]
        return job

    return train


def listed(h2o):
    return {*h2o.keys("Models"), *h2o.keys("Frames")}


def job_count(h2o):
    return len(h2o.call("GET /3/Jobs")["jobs"])


def test_an_imported_model_is_loaded_into_flow_once_and_leaves_with_its_deletion(service, trained, h2o, refused):
    archive = service.call("GET", f"/models/{trained['model']}/archive").content
    model, before = f"/models/{service.call('POST', '/models', content=archive).json()['id']}", listed(h2o)
    jobs_before, loaded = job_count(h2o), service.call("POST", f"{model}/flow").json()
    assert job_count(h2o) <= jobs_before
    assert loaded["flow_url"] == service.call("GET", "/health").json()["flow_url"]
    assert service.call("POST", f"{model}/flow").json() == loaded
    assert listed(h2o) - before == {loaded["key"]}
    service.call("DELETE", model)
    assert listed(h2o) <= before
    refused(service.http.post(f"{model}/flow"), 404, "no model")


def test_a_job_leaves_only_its_networks_and_they_go_with_its_model(service, h2o, train_network):
    before, jobs_before, job = listed(h2o), job_count(h2o), train_network()
    assert job_count(h2o) <= jobs_before
    added = listed(h2o) - before
    assert added and added <= set(h2o.keys("Models"))
    service.call("DELETE", f"/models/{job['model']}")
    assert listed(h2o) <= before


def test_deleting_a_dataset_removes_what_its_jobs_left_on_h2o(service, cohort_files, small_dataset, h2o):
    dataset = service.upload(cohort_files)
    job = service.follow(service.submit(kind="association", dataset=dataset))
    dosages = small_dataset.cohort.matrix.dense()[:5, :3]
    left, of_another = (
        Workspace(h2o, working_prefix(f"shift_{name}"), Runtime()).upload(dosages) for name in (job["id"], "another")
    )
    service.call("DELETE", f"/datasets/{dataset}")
    frames = h2o.keys("Frames")
    h2o.call(f"DELETE /3/DKV/{of_another}")
    assert left not in frames and of_another in frames


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_keys_and_memory_stay_level_over_fifty_jobs(h2o, train_network):
    def after(jobs):
        for _ in range(jobs):
            train_network()
        h2o.call("POST /3/GarbageCollect")
        time.sleep(5)  # H2O reports its memory from a heartbeat, and its keys from a count that it caches.
        (node,) = h2o.call("GET /3/Cloud")["nodes"]
        return len(listed(h2o)), node["num_keys"], node["pojo_mem"] + node["mem_value_size"]

    (listed_then, keys_then, heap_then), (listed_now, keys_now, heap_now) = measured = after(25), after(25)
    print(f"Listed keys, all keys and bytes of heap after 25 and 50 jobs: {measured}")
    assert listed_now == listed_then == MODELS_KEPT_IN_FLOW
    # Each of a job's two uploads leaves two small records, which H2O's API has no name for.
    assert keys_now - keys_then <= 25 * 4 + 10
    assert heap_now < 1.1 * heap_then
