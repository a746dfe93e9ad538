def test_an_audit_job_publishes_its_figures_and_no_model(service, dataset):
    settings = {"recipe": "linear", "set": {"thresholds": 0.005}, "folds": 2, "permutations": 1}
    job = service.follow(service.submit(kind="audit", dataset=dataset, **settings))
    assert (job["state"], job["error"], job["model"]) == ("succeeded", None, None)
    assert sorted(job["artifacts"]) == ["audit.json", "report.html"]
    figures = service.call("GET", f"/jobs/{job['id']}/artifacts/audit.json").json()
    assert figures["honest_auc"] > 0.7 > 0.6 > figures["permuted_auc"]


def test_an_unknown_batch_column_is_refused_at_submission(service, dataset, refused):
    request = {"kind": "audit", "dataset": dataset, "recipe": "linear", "batch": "lot"}
    refused(service.http.post("/jobs", json=request), 422, "no column 'lot'")
