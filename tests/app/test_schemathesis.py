import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

EXAMPLES = 8
MORE_EXAMPLES = {"POST /v1/jobs": 60, "POST /v1/models/{id}/predict": 30}


@pytest.mark.parametrize(("database", "effort"), [("sqlite", 1), pytest.param("postgresql", 6, marks=pytest.mark.slow)])
def test_no_request_made_from_the_openapi_document_gets_a_5xx(
    request, database, effort, start_service, tmp_path, simulate
):
    settings = request.getfixturevalue("postgresql").new_database() if database == "postgresql" else {}
    files = simulate(samples=120, variants=60, causal=3, heritability=0.8, seed=4)
    (root := tmp_path / "root").mkdir()
    with start_service(tmp_path / "home", data_root=root, **settings) as service:
        dataset = service.upload([*(files.prefix.with_suffix(it) for it in (".bed", ".bim", ".fam")), files.phenotypes])
        job = service.follow(service.submit(kind="train", dataset=dataset, recipe="linear", set={"thresholds": [0.1]}))
        ids = {"dataset": dataset, "model": job["model"], "job": job["id"]}
        schema = schemathesis.openapi.from_dict(service.call("GET", f"{service.url}/openapi.json").json())
        # Deleting comes last, so that the other operations find something behind the ids.
        operations = sorted((it.ok() for it in schema.get_all_operations()), key=lambda it: it.method == "delete")
        statuses = {operation.label: fuzz(service, operation, ids, effort) for operation in operations}
    assert {label: seen for label, seen in statuses.items() if max(seen) >= 500} == {}
    assert {202, 404, 422} <= statuses["POST /v1/jobs"].keys()
    assert {200, 404} <= statuses["GET /v1/models/{id}/features"].keys()


def fuzz(service, operation, ids, effort):
    """Each status that was answered, with a request that got it. Each is sent again with ids that exist."""
    seen = {}

    @settings(
        max_examples=effort * MORE_EXAMPLES.get(operation.label, EXAMPLES),
        derandomize=True,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of([operation.as_strategy(mode) for mode in GenerationMode]))
    def send_both(case):
        send(case)
        if "id" in (case.path_parameters or {}):
            case.path_parameters["id"] = ids[operation.path.split("/")[2].removesuffix("s")]
            send(case)
        elif operation.path == "/v1/jobs" and isinstance(case.body, dict) and ids.keys() & case.body.keys():
            case.body |= {name: id for name, id in ids.items() if name in case.body}
            send(case)

    def send(case):
        answer = case.call(base_url=service.url, timeout=300)
        seen.setdefault(answer.status_code, (case.path_parameters, case.query, case.body, answer.content[:300]))
        if (operation.label, answer.status_code) == ("POST /v1/jobs", 202):
            service.http.post(f"/jobs/{answer.json()['id']}/cancel")

    send_both()
    return seen
