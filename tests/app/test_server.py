import shutil
import stat
import subprocess
import sys

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from playwright.sync_api import sync_playwright

from app.db import Base, Database
from app.jobs.kinds import TASKS
from pipelines.recipe import Recipe, preset_names


def test_starting_the_api_imports_no_engine():
    code = "import sys, app.server, app.commands.serve; print({'h2o', 'torch', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_migrations_make_the_tables_that_the_code_expects(tmp_path):
    database = Database(tmp_path / "100% odd?.sqlite")
    database.migrate()
    database.migrate()
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_the_openapi_document_types_every_kind_of_job_and_resolves(service):
    document = service.http.get(f"{service.url}/openapi.json").json()
    body = document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    assert set(body["schema"]["discriminator"]["mapping"]) == set(TASKS)

    def references(value):
        if isinstance(value, dict) and "$ref" in value:
            yield value["$ref"]
        for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from references(child)

    assert set(references(document)) <= {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}


def test_the_openapi_examples_are_accepted(service, dataset, trained):
    document = service.http.get(f"{service.url}/openapi.json").json()
    examples = document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]["examples"]
    ids = {"dataset": dataset, "model": trained["model"]}
    for example in examples.values():
        job = service.submit(**{name: ids.get(name, value) for name, value in example["value"].items()})
        assert service.http.post(f"/jobs/{job}/cancel").status_code in (200, 409)


def test_recipes_are_served_in_a_form_that_jobs_accept(service, refused):
    recipes = service.call("GET", "/recipes").json()
    assert [Recipe.parse(recipe).name for recipe in recipes] == preset_names()
    assert service.call("GET", "/recipes/linear").json() in recipes
    refused(service.http.get("/recipes/nope"), 404, "linear")


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b"", "JSON"), (b"{'kind': 1}", "column 2"), (b"\xff\xfe{", "JSON"), (b"[" * 10**5, "JSON"), (b"null", "object")],
    ids=["empty", "quotes", "bytes", "deep", "null"],
)
def test_a_body_that_is_no_json_object_is_refused(service, refused, body, cause):
    for path in ("/jobs", "/datasets", "/models/x/predict"):
        refused(service.http.post(path, content=body, headers={"content-type": "application/json"}), 422, cause)


def test_json_must_be_declared_and_small_and_may_start_with_a_byte_order_mark(service, refused):
    headers = {"content-type": "application/json; charset=utf-8"}
    refused(service.http.post("/jobs", data={"kind": "simulate"}), 415, "Content-Type")
    refused(service.http.post("/jobs", content=bytes(2**25 + 1), headers=headers), 413, "limit")
    refused(service.http.post("/jobs", content='\ufeff{"kind": "qc", "dataset": "x"}', headers=headers), 404, "dataset")


def test_odd_ids_and_queries_are_refused(service, refused):
    for resource in ("datasets", "jobs", "models"):
        for id in ("%00", "%ED%A0%80", "%2E%2E", "9" * 5000, "'"):
            refused(service.http.get(f"/{resource}/{id}"), 404)
            refused(service.http.delete(f"/{resource}/{id}"), 404)
        refused(service.http.get(f"/{resource}", params={"offset": 10**30}), 422, "offset")


def test_foreign_hosts_and_origins_are_refused(service, refused):
    for host in ("genes.example", "127.0.0.1.example", "localhost@genes.example", "[::1"):
        refused(service.http.get("/health", headers={"host": host}), 403, "Host")
    for origin in ("http://genes.example", "null", "http://127.0.0.1:1"):
        refused(service.http.post("/jobs", json={"kind": "simulate"}, headers={"origin": origin}), 403, "Origin")
    for headers in ({"host": "localhost:9000"}, {"host": "[::1]:80"}, {"origin": service.url}):
        assert service.http.get("/health", headers=headers).json()["status"] == "ok"


def test_nothing_in_the_data_folder_is_open_to_other_users(service, trained):
    paths = [service.home, *(path for path in service.home.rglob("*") if "genorisk-scratch" not in path.parent.parts)]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_serve_refuses_a_public_address_a_busy_port_and_a_busy_home(service, tmp_path):
    for flags, cause in (
        (["--host", "genes.example", "--home", tmp_path], "loopback"),
        (["--port", str(httpx.URL(service.url).port), "--home", tmp_path], "--port"),
        (["--port", "0", "--home", service.home], "another genorisk service"),
    ):
        ended = subprocess.run([sys.executable, "-m", "app", "serve", *flags], capture_output=True, text=True)
        assert ended.returncode == 2
        assert cause in ended.stderr and "Traceback" not in ended.stderr


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_flow_renders_behind_its_login(service, h2o_login):
    login, health = h2o_login(service), service.http.get("/health").json()
    assert login.password not in str(health)
    assert httpx.get(health["flow_url"], trust_env=False).status_code == 401
    with sync_playwright() as playwright:
        # Flow's page names outside hosts, which a test has no business calling.
        arguments = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
        page = browser.new_page(http_credentials={"username": login.user, "password": login.password})
        page.goto(health["flow_url"], timeout=120_000)
        page.get_by_text("getModels").first.wait_for(timeout=120_000)
        assert "H2O Flow" in page.title()
