"""What the service leaves on H2O: the models in Flow, and nothing that grows."""

import threading
import time
from unittest.mock import MagicMock, Mock

import pytest

from app.children.sweeper import LOANS_BETWEEN_RENEWALS, Sweeper
from app.h2o_cluster import ClusterStatus
from app.h2o_cluster.configured import ConfiguredCluster
from app.h2o_cluster.supervised import SupervisedCluster
from pipelines.engines.h2o.connection import Connection
from pipelines.engines.h2o.keys import MODELS_KEPT_IN_FLOW, working_prefix
from pipelines.engines.h2o.renewal import renew_keys
from pipelines.engines.h2o.workspace import Workspace
from pipelines.runtime import Runtime


@pytest.fixture
def train_network(service, dataset, network_recipe):
    def train():
        job = service.follow(service.submit(kind="train", dataset=dataset, recipe=network_recipe(epochs=1)))
        assert job["state"] == "succeeded", job["error"]
        return job

    return train


def listed(h2o):
    return {*h2o.keys("Models"), *h2o.keys("Frames")}


def node_of(h2o):
    return h2o.call("GET /3/Cloud")["nodes"][0]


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


def test_renewal_drops_hidden_keys_and_keeps_flows_models_but_spares_an_admins_work(
    service, h2o, h2o_login, train_network, small_dataset, tmp_path, eventually
):
    train_network()
    models = listed(h2o)
    frame = Workspace(h2o, "of_an_admin_", Runtime()).upload(small_dataset.cohort.matrix.dense()[:5, :3])
    renew_keys(h2o_login(service), tmp_path)
    assert listed(h2o) == {frame, *models}
    h2o.call(f"DELETE /3/DKV/{frame}")

    def described():
        return {key: h2o.call(f"GET /3/Models/{key}")["models"][0]["output"]["scoring_history"] for key in models}

    before = described()
    renew_keys(h2o_login(service), tmp_path)
    assert listed(h2o) == models and described() == before
    # Each model has a key, and so have its metrics on the training and the validation rows.
    eventually(lambda: node_of(h2o)["num_keys"] <= 3 * len(models))


@pytest.mark.parametrize(("kind", "is_renewed"), [(SupervisedCluster, True), (ConfiguredCluster, False)])
def test_only_our_own_jvm_is_renewed_and_never_under_a_job(kind, is_renewed, monkeypatch, eventually):
    may_end = threading.Event()
    monkeypatch.setattr("app.children.sweeper.renew_keys", renew := Mock(side_effect=lambda *_: may_end.wait(60)))
    sweeper = Sweeper(Mock(kind, status=lambda: ClusterStatus("ready", Mock())), MagicMock())
    jobs = range(LOANS_BETWEEN_RENEWALS + 1)
    assert all(sweeper.lend() for _ in jobs) and not renew.called
    for _ in jobs:
        sweeper.take_back()
    assert [sweeper.lend(), sweeper.lend()] == [not is_renewed] * 2
    may_end.set()
    eventually(sweeper.lend)
    assert renew.call_count == is_renewed


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_keys_and_memory_stay_level_over_fifty_jobs(start_service, tmp_path, cohort_files, network_recipe, h2o_login):
    network = network_recipe(epochs=1)
    automl = network | {"learners": [{"kind": "automl", "max_models": 3}]}
    with start_service(tmp_path) as service, Connection(h2o_login(service)) as h2o:
        dataset = service.upload(cohort_files)

        def after_ten_jobs():
            for recipe in [network] * 9 + [automl]:
                job = service.follow(service.submit(kind="train", dataset=dataset, recipe=recipe))
                assert job["state"] == "succeeded", job["error"]
            # H2O counts a removed key until its cleaner has come by, and reports its memory from a heartbeat.
            time.sleep(20)
            h2o.call("POST /3/GarbageCollect")
            time.sleep(5)
            node = node_of(h2o)
            return len(listed(h2o)), node["num_keys"], node["pojo_mem"] + node["mem_value_size"]

        measured = [after_ten_jobs() for _ in range(5)]
    print(f"Listed keys, all keys and bytes of heap after each ten jobs: {measured}")
    # Flow is full from the third round on.
    models, keys, heap = zip(*measured[2:], strict=True)
    assert set(models) == {MODELS_KEPT_IN_FLOW}
    assert max(keys) == keys[0]
    assert max(heap) < 1.1 * heap[0]
