import pytest

LONG = {"kind": "train", "recipe": "linear", "folds": 50}


def started_by(service):
    """Not the shell beside it, which ties the service to this test run."""
    children = [child for child in service.process.children() if child.name() != "sh"]
    return children + [grandchild for child in children for grandchild in child.children(recursive=True)]


@pytest.fixture
def running(eventually):
    def wait(service, job):
        return eventually(lambda: (it := service.call("GET", f"/jobs/{job}").json())["state"] == "running" and it)

    return wait


def test_jobs_survive_restarts_with_bounded_attempts_and_no_orphans(
    start_service, cohort_files, tmp_path, running, eventually, all_ended, refused, network_recipe
):
    def kill(service):
        family = started_by(service)
        service.process.kill()
        eventually(lambda: all_ended(family), 30)

    home, without_h2o = tmp_path / "my home 100%", {"java": tmp_path / "absent", "max_attempts": 2}
    with start_service(home) as service:
        dataset = service.upload(cohort_files)
        doomed, waiting = service.submit(dataset=dataset, **LONG), service.submit(kind="association", dataset=dataset)
        running(service, doomed)
        assert "java" in {process.name() for process in started_by(service)}
        kill(service)

    with start_service(home, **without_h2o) as service:
        assert running(service, doomed)["attempts"] == 2
        family = started_by(service)
    eventually(lambda: all_ended(family))

    with start_service(home, **without_h2o) as service:
        assert running(service, doomed)["attempts"] == 2, "an orderly stop costs no attempt"
        kill(service)

    with start_service(home, **without_h2o) as service:
        job = service.follow(doomed)
        assert (job["state"], job["artifacts"]) == ("failed", [])
        assert "worker was killed" in job["error"]
        job = service.follow(waiting)
        assert (job["state"], job["attempts"]) == ("succeeded", 1) and "association.tsv" in job["artifacts"]

        assert service.call("GET", "/health").json()["status"] == "degraded"
        request = {"kind": "train", "dataset": dataset, "recipe": network_recipe()}
        refused(service.http.post("/jobs", json=request), 503, "GENORISK_JAVA")
        refused(service.http.post("/datasets", json={"path": "cohort"}), 403, "GENORISK_DATA_ROOT")
