"""The main job on real data, over REST."""

import pytest


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("label", "least_auc"), [(None, 0.68), ("albino", 0.97)])
def test_preterm_predicts_mice_of_unseen_families(service, shared_data, label, least_auc):
    mice = service.upload(sorted((shared_data / "plink").glob("hs_mice.*")))
    request = {"dataset": mice, "recipe": "preterm", "label": label, "groups": "family", "folds": 5}
    job = service.follow(service.submit(kind="train", **request))
    assert job["state"] == "succeeded", job["error"]
    metrics = service.call("GET", f"/jobs/{job['id']}/metrics").json()
    [best] = [model for model in metrics["models"] if model["name"] == metrics["best"]]
    print({model["name"]: (model["test"]["auc"], model["test"]["logloss"]) for model in metrics["models"]})
    assert best["test"]["auc"] >= least_auc
    assert best["test"]["logloss"] < 0.69
