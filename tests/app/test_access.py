import json
import logging
import shutil
import socket
import time
from contextlib import closing
from operator import attrgetter

import httpx
import pandas as pd
import pytest
from fastapi import Request
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from app.children.child import Failure
from app.children.parent import Children
from app.client import local_service
from app.h2o_cluster import open_cluster
from app.home import Home
from app.http.tokens import SESSION_SECONDS, Tokens
from app.logs import set_up_logging
from app.server import listen, refuse_open_access
from app.settings import AppSettings
from pipelines.errors import InputError

TOKEN, NEXT_TOKEN = "first-token-0123456789", "second-token-0123456789"
MARKUP, FORMULA = "<img/src=x/onerror=alert(1)>", "=HYPERLINK(1)"
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A service with tokens and no H2O, whose data root holds its own folder."""
    root = tmp_path_factory.mktemp("guarded")
    settings = {
        "GENORISK_TOKENS": f"{TOKEN},\n{NEXT_TOKEN}",
        "GENORISK_ALLOWED_HOSTS": "Genes.example",
        "GENORISK_LOG_LEVEL": "debug",
        "GENORISK_DATA_ROOT": str(root),
        "GENORISK_JAVA": str(root / "no-java"),
    }
    with local_service(root / "home", settings, root / "log.txt") as (client, _):
        client.root = root
        yield client


@pytest.fixture
def stranger(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture(scope="module")
def odd_jobs(guarded, simulate):
    """Finished jobs on a cohort whose samples and variants are named with markup and formulas."""
    files = simulate(samples=150, variants=120, causal=3, heritability=0.8, missing_rate=0, seed=3)
    for suffix in (".fam", ".bim"):
        table = pd.read_csv(path := files.prefix.with_suffix(suffix), sep=r"\s+", header=None, dtype=str)
        table[1] = [f"{(MARKUP, FORMULA)[row % 2]}{row}" for row in table.index]
        table.to_csv(path, sep="\t", header=False, index=False)
    dataset = guarded.upload([files.prefix.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")])
    train = guarded.follow(guarded.submit(kind="train", dataset=dataset, recipe="linear", set={"thresholds": [0.05]}))
    others = [{"kind": "predict", "model": train["id"]}, {"kind": "qc"}, {"kind": "association"}, {"kind": "epistasis"}]
    jobs = [train, *(guarded.follow(guarded.submit(dataset=dataset, **request)) for request in others)]
    assert [job["error"] for job in jobs] == [None] * 5
    return jobs


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        arguments = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments).new_page()
        page.set_default_timeout(120_000)
        yield page


@pytest.mark.parametrize(
    "settings", [{"host": "0.0.0.0"}, {"host": "::"}, {"host": ""}, {"allowed_hosts": "localhost,genes.example"}]
)
def test_other_machines_are_let_in_only_with_tokens(settings, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    with pytest.raises(InputError, match="GENORISK_TOKENS"):
        listen(AppSettings.load(**settings))
    refuse_open_access(AppSettings.load(**settings, tokens=TOKEN))


@pytest.mark.parametrize("tokens", ["hunter2", f"{TOKEN},hunter2", " , ", "hunter2" + "é" * 16])
def test_a_weak_token_is_refused_without_being_quoted(tokens):
    with pytest.raises(InputError, match=r"GENORISK_TOKENS.*16") as refusal:
        AppSettings.load(tokens=tokens)
    assert "hunter2" not in str(refusal.value)


def test_an_h2o_address_that_holds_a_password_is_refused_without_being_quoted():
    with pytest.raises(InputError, match="GENORISK_H2O_PASSWORD") as refusal:
        AppSettings.load(h2o_url="http://lab:swordfish@127.0.0.1:54321")
    assert "swordfish" not in str(refusal.value)


def test_only_liveness_and_signing_out_need_no_token(stranger, refused):
    document = stranger.get("/openapi.json").json()
    operations = [(method, path, it) for path, methods in document["paths"].items() for method, it in methods.items()]
    open_to_all = {(method, path) for method, path, it in operations if it.get("security") == []}
    assert open_to_all == {("get", "/v1/health/live"), ("delete", "/v1/session")}
    for method, path in {(method, path) for method, path, _ in operations} - open_to_all | {("get", "/metrics")}:
        refused(answer := stranger.request(method, path), 401, "Bearer")
        assert answer.headers["www-authenticate"] == "Bearer"
    assert stranger.get("/v1/health/live").json() == {"status": "ok"}
    assert stranger.get("/").status_code == 200
    assert stranger.get("/static/%2e%2e/v1/jobs").status_code == 404


def test_each_token_works_and_nothing_like_one_does(stranger, refused):
    for header in (f"Bearer {TOKEN}", f"bearer  {NEXT_TOKEN}"):
        assert stranger.get("/v1/jobs", headers={"authorization": header}).status_code == 200
    for header in (TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}0", "Bearer", b"Bearer \xff"):
        refused(stranger.get("/v1/jobs", headers={"authorization": header}), 401)
    refused(stranger.get("/v1/jobs", params={"access_token": TOKEN}), 401)


def test_a_token_does_not_excuse_a_foreign_host_or_origin(guarded, refused):
    proxied = {"host": "genes.example", "origin": "https://genes.example"}
    assert "Secure" in guarded.http.post("/session", headers=proxied).headers["set-cookie"]
    guarded.http.cookies.clear()
    refused(guarded.http.get("/jobs", headers={"host": "other.example"}), 403, "GENORISK_ALLOWED_HOSTS")
    refused(guarded.http.get("/jobs", headers=proxied | {"origin": "https://other.example"}), 403, "Origin")


def test_the_session_cookie_only_reads_and_only_from_our_pages(stranger, refused):
    cookie = stranger.post("/v1/session", headers={"authorization": f"Bearer {TOKEN}"}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
    assert stranger.get("/v1/jobs").status_code == 200
    refused(stranger.post("/v1/jobs", json={"kind": "simulate"}), 401)
    refused(stranger.post("/v1/session"), 401)
    refused(stranger.get("/v1/jobs", headers={"sec-fetch-site": "same-site"}), 401)
    stranger.delete("/v1/session")
    refused(stranger.get("/v1/jobs"), 401)
    name, _, value = cookie.partition(";")[0].partition("=")
    for changed in (f"9{value}", value[:-1], "x.y", ""):
        refused(stranger.get("/v1/jobs", headers={"cookie": f"{name}={changed}"}), 401)


def test_a_session_outlives_a_restart_but_not_its_token_or_its_hours(stranger, monkeypatch):
    cookie = stranger.post("/v1/session", headers={"authorization": f"Bearer {TOKEN}"}).headers["set-cookie"]
    headers = [(b"host", stranger.base_url.netloc), (b"cookie", cookie.partition(";")[0].encode())]
    request = Request({"type": "http", "method": "GET", "headers": headers})
    assert Tokens([NEXT_TOKEN, TOKEN]).objection(request) is None
    assert Tokens([NEXT_TOKEN]).objection(request)
    later = time.time() + SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert Tokens([TOKEN]).objection(request)


def test_the_services_own_secrets_cannot_be_read_as_data(guarded, refused):
    (guarded.root / "home" / "flow-login.txt").write_text("user: genorisk\npassword: swordfish\n")
    (guarded.root / "link.csv").symlink_to("home/flow-login.txt")
    for path in ("home/flow-login.txt", "link.csv"):
        refused(guarded.http.post("/datasets", json={"path": path}), 403, "own files")


def test_odd_names_stay_text_in_every_page_and_table(guarded, odd_jobs):
    paths = [f"/jobs/{job['id']}/artifacts/{name}" for job in odd_jobs for name in job["artifacts"]]
    pages = [guarded.call("GET", path) for path in paths if path.endswith(".html")]
    assert all("sandbox;" in page.headers["content-security-policy"] and MARKUP not in page.text for page in pages)
    assert any("&lt;img/src=x" in page.text for page in pages)
    tables = [*(path for path in paths if path.endswith(".tsv")), f"/models/{odd_jobs[0]['model']}/pgs"]
    cells = {path: guarded.call("GET", path).text.replace("\n", "\t").split("\t") for path in tables}
    assert [path for path in tables if any(cell.lstrip('"').startswith("=") for cell in cells[path])] == []
    for job in odd_jobs[:2]:
        assert {f"{MARKUP}0", f"'{FORMULA}1"} <= set(cells[f"/jobs/{job['id']}/artifacts/predictions.tsv"])


@needs_chromium
def test_the_reference_authorises_offline_and_a_report_opens_outside_our_origin(guarded, odd_jobs, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{guarded.url}/docs")
    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container input").fill(TOKEN)
    page.locator(".auth-container button.authorize").click()
    page.locator(".auth-container button.btn-done").click()
    page.locator("#operations-access-open_session .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/v1/session") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.status == 204
    assert page.goto(f"{guarded.url}/v1/jobs/{odd_jobs[3]['id']}/artifacts/report.html").status == 200
    assert page.evaluate("self.origin") == "null"
    assert MARKUP in page.inner_text("body") and page.locator("img[onerror]").count() == 0
    assert [url for url in requested if not url.startswith((guarded.url, "data:"))] == []


def test_metrics_count_requests_by_template_and_jobs_by_state(guarded, odd_jobs):
    guarded.http.get(f"{guarded.url}/no/such/page")
    text = guarded.call("GET", f"{guarded.url}/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(it.name.removeprefix("genorisk_"), *it.labels.values()): it.value for it in samples}
    assert values["http_requests_total", "GET", "/v1/jobs/{id}", "200"] >= len(odd_jobs)
    assert values["http_requests_total", "POST", "/v1/jobs", "202"] == values["jobs", "succeeded"] == len(odd_jobs)
    assert (values["jobs", "queued"], values["queue_age_seconds",], values["h2o_state", "unavailable"]) == (0, 0, 1)
    assert values["workers", "cpu"] == 1
    assert "such/page" not in text and odd_jobs[0]["id"] not in text


def test_the_log_is_json_without_users_text_or_tokens(guarded, odd_jobs, refused, eventually):
    sample = {"id": "Private-1", "genotypes": {"Private-2": ["Private-3"]}}
    refused(guarded.http.post(f"/models/{odd_jobs[0]['model']}/predict", json={"samples": [sample]}), 422)
    refused(guarded.http.post("/datasets", files={"files": ("Private-4.csv", "id,Private-5\n")}), 422)
    refused(guarded.http.get("/jobs/Private-6", params={"token": TOKEN}), 404)
    guarded.call("GET", f"/models/{odd_jobs[0]['model']}/archive")
    text = eventually(lambda: "/archive" in (it := (guarded.root / "log.txt").read_text()).splitlines()[-1] and it)
    assert [word for word in ("Private", "onerror", "HYPERLINK", TOKEN, NEXT_TOKEN) if word in text] == []
    last = [json.loads(line) for line in text.splitlines()][-1]
    assert (last["level"], last["route"], last["id"]) == ("info", "/v1/models/{id}/archive", odd_jobs[0]["model"])


def test_a_logged_error_keeps_its_place_and_loses_its_values(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    set_up_logging(AppSettings.load(tokens=f"{TOKEN},{NEXT_TOKEN}", h2o_password="swordfish"))
    try:
        try:
            int("Private-1")
        except ValueError as error:
            raise KeyError("Private-2") from error
    except KeyError:
        logging.getLogger("dbos").exception("postgresql://lab:p@ss@db/genorisk, %s, %s", NEXT_TOKEN, "swordfish")
    line = json.loads(capsys.readouterr().err)
    assert line["event"] == "postgresql://lab:***@db/genorisk, ***, ***"
    assert "Private" not in line["exception"]
    assert all(word in line["exception"] for word in ("KeyError", "ValueError", "test_a_logged_error"))


def test_a_crash_in_a_requests_child_is_logged_without_its_values(capfd, monkeypatch, tmp_path):
    monkeypatch.setattr(logging.root, "handlers", [])
    set_up_logging(settings := AppSettings.load(java=tmp_path / "no-java"))
    (home := Home(tmp_path, "seat")).scratch.mkdir(parents=True)
    with (
        open_cluster(settings, home.scratch) as cluster,
        closing(Children(home, cluster, 1, has_flow=False)) as children,
        pytest.raises(Failure, match="Private-1"),
    ):
        children.run(attrgetter("Private-1"), "job")
    logged = capfd.readouterr().err
    assert "Private" not in logged
    assert json.loads(logged)["exception"].startswith("AttributeError\n  app.children.child:")
