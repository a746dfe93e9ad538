import csv
import io

import numpy as np
import pytest


@pytest.fixture
def model(trained):
    return f"/models/{trained['model']}"


@pytest.fixture
def first_sample(service, model, small_dataset):
    cohort = small_dataset.cohort
    dosages = dict(zip(cohort.features.texts("id"), cohort.matrix.dense()[0].tolist(), strict=True))
    ids = [feature["id"] for feature in service.call("GET", f"{model}/features").json()]
    return {"id": cohort.samples.id[0], "genotypes": {id: None if np.isnan(dosages[id]) else dosages[id] for id in ids}}


def risks(service, job):
    text = service.call("GET", f"/jobs/{job['id']}/artifacts/predictions.tsv").text
    return {row["sample"]: float(row["risk"]) for row in csv.DictReader(io.StringIO(text), delimiter="\t")}


def test_a_sample_scored_at_once_gets_the_risk_it_had_in_training(service, trained, model, first_sample):
    (prediction,) = service.call("POST", f"{model}/predict", json={"samples": [first_sample]}).json()["predictions"]
    assert prediction["risk"] == pytest.approx(risks(service, trained)[first_sample["id"]], abs=1e-5)


def test_a_predict_job_scores_a_stored_dataset(service, trained, dataset):
    job = service.follow(service.submit(kind="predict", model=trained["model"], dataset=dataset))
    assert job["state"] == "succeeded", job["error"]
    in_training, scored = risks(service, trained), risks(service, job)
    assert {sample: scored[sample] for sample in in_training} == pytest.approx(in_training, abs=1e-5)


def test_a_sample_without_the_models_features_is_refused(service, model, refused):
    refused(service.http.post(f"{model}/predict", json={"samples": [{"genotypes": {"x": 1}}]}), 422, "features")
    refused(service.http.post(f"{model}/predict", json={"samples": []}), 422, "samples")


def test_features_metrics_and_the_scoring_file_describe_the_model(service, trained, model, refused):
    features = service.call("GET", f"{model}/features").json()
    assert len(features) == service.call("GET", model).json()["features"]
    assert service.call("GET", f"{model}/features", params={"offset": 1, "limit": 2}).json() == features[1:3]
    of_job = service.call("GET", f"/jobs/{trained['id']}/metrics").json()
    assert service.call("GET", f"{model}/metrics").json()["models"] == of_job["models"]
    assert features[0]["id"] in service.call("GET", f"{model}/pgs").text


@pytest.mark.parametrize("as_form", [True, False])
def test_an_archive_imports_as_an_equal_model_until_deleted(service, model, first_sample, refused, as_form):
    archive, request = service.call("GET", f"{model}/archive").content, {"samples": [first_sample]}
    body = {"files": {"file": ("mine.zip", archive)}} if as_form else {"content": archive}
    created = service.call("POST", "/models", **body)
    assert (created.status_code, created.json()["job"], created.json()["recipe"]) == (201, None, "linear")
    assert created.json() in service.call("GET", "/models").json()
    copy = f"/models/{created.json()['id']}"
    expected = service.call("POST", f"{model}/predict", json=request).json()
    assert service.call("POST", f"{copy}/predict", json=request).json() == expected

    service.call("DELETE", copy)
    refused(service.http.post(f"{copy}/predict", json=request), 404, "no model")
    assert not (service.home / copy[1:]).exists()


def test_a_pgs_file_imports_as_a_model_that_gives_scores(service, model, first_sample):
    imported = service.call("POST", "/models", files={"file": ("pgs.txt", service.call("GET", f"{model}/pgs").content)})
    answer = service.call("POST", f"/models/{imported.json()['id']}/predict", json={"samples": [first_sample]})
    assert isinstance(answer.json()["predictions"][0]["score"], float)


def test_a_damaged_archive_is_refused_by_name(service, model, refused):
    archive = service.call("GET", f"{model}/archive").content
    for content in (b"", b"not a zip", archive[: len(archive) // 2]):
        refused(service.http.post("/models", files={"file": ("mine.zip", content)}), 422, "mine.zip")
