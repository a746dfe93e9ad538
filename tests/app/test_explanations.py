import csv
import io
import math

import pytest


def artifact(service, job, name):
    text = service.call("GET", f"/jobs/{job['id']}/artifacts/{name}").text
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def test_a_job_and_an_inline_request_explain_a_person_alike(service, trained, dataset, small_dataset):
    model, settings = f"/models/{trained['model']}", {"explain": 3, "prevalence": 0.05}
    job = service.follow(service.submit(kind="predict", model=trained["model"], dataset=dataset, **settings))
    assert job["state"] == "succeeded", job["error"]
    rows = artifact(service, job, "contributions.tsv")[:3]

    cohort = small_dataset.cohort
    dosages = zip(cohort.features.texts("id"), cohort.matrix.dense()[0].tolist(), strict=True)
    sample = {"genotypes": {name: None if math.isnan(value) else value for name, value in dosages}}
    (answer,) = service.call("POST", f"{model}/predict", json={"samples": [sample], **settings}).json()["predictions"]
    assert answer["risk"] == pytest.approx(float(artifact(service, job, "predictions.tsv")[0]["risk"]))
    assert [(each["id"], each["contribution"]) for each in answer["explanation"]["contributions"]] == [
        (row["id"], pytest.approx(float(row["contribution"]))) for row in rows
    ]
