"""The web page, in Chromium, against a real service."""

import base64
import csv
import io
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

PATIENCE = 180_000
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        arguments = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)


@pytest.fixture(scope="module")
def service(start_service, tmp_path_factory):
    """Not the shared one, whose list of jobs names datasets that other tests have deleted."""
    with start_service(tmp_path_factory.mktemp("web") / "home") as it:
        yield it


@pytest.fixture(scope="module")
def dataset(service, cohort_files):
    return service.upload(cohort_files)


@pytest.fixture
def visit(browser, request):
    """`with visit(service, "#/jobs", refusals=[422]) as page`. Fails on any outside request or unexpected error."""

    @contextmanager
    def open_page(service, address="", refusals=(), **options):
        with browser.new_context(**{"viewport": {"width": 1200, "height": 860}} | options) as context:
            context.set_default_timeout(PATIENCE)
            page, hosts, errors = context.new_page(), set(), []
            page.on("request", lambda sent: sent.url.startswith("data:") or hosts.add(urlsplit(sent.url).netloc))
            page.on(
                "console",
                lambda message: message.type == "error" and errors.append(f"{message.text} {message.location}"),
            )
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("dialog", lambda dialog: (errors.append(dialog.type), dialog.dismiss()))
            page.goto(f"{service.url}/{address}")
            try:
                yield page
            finally:
                print("The browser's errors:", errors)
            assert hosts == {urlsplit(service.url).netloc}
            # The browser logs each refusal, however well the page handles it.
            assert [text for text in errors if not any(f" {code}" in text for code in refusals)] == []

    return open_page


def photograph(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def control(page, label):
    return page.get_by_label(label, exact=True)


def wait_for_success(page):
    expect(page.locator(".page-head .badge")).to_have_text(re.compile("Succeeded|Failed"))
    assert page.locator(".page-head .badge").inner_text() == "Succeeded", page.get_by_role("alert").inner_text()
    return shown_id(page)


def shown_id(page):
    return urlsplit(page.url).fragment.split("/")[2]


def change_setting(page, key, value):
    control(page, "Setting").select_option(key)
    press(page, "Change")
    page.keyboard.type(value)


def drop(page, paths):
    files = [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths]
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, data] of files)
                transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name));
            return transfer;
        }""",
        files,
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})


@contextmanager
def slow_uploads(page):
    tools, usual = page.context.new_cdp_session(page), {"offline": False, "latency": 0, "downloadThroughput": -1}
    tools.send("Network.enable")
    tools.send("Network.emulateNetworkConditions", usual | {"uploadThroughput": 10_000})
    yield
    tools.send("Network.emulateNetworkConditions", usual | {"uploadThroughput": -1})


def rows_of(page, label):
    rows = page.get_by_role("region", name=label).locator("tbody tr")
    rows.first.wait_for()
    return rows.evaluate_all("rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))")


def predictions_of(service, job):
    text = service.call("GET", f"/jobs/{job}/artifacts/predictions.tsv").text
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def write_table(path, names, *, labelled, seed):
    """Eight variants, of which the first raises the risk."""
    random = np.random.default_rng(seed)
    genotypes = random.binomial(2, 0.4, (len(names), 8))
    ill = genotypes[:, 0] + random.normal(0, 0.6, len(names)) > 0.9
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["IID", *(f"rs{number}" for number in range(1, 9)), *["label"] * labelled])
        for name, row, case in zip(names, genotypes.tolist(), ill, strict=True):
            writer.writerow([name, *row, *[MARKUP if case else "term"] * labelled])
    return path


def test_from_files_to_risks_and_into_flow(visit, service, cohort_files, h2o_login):
    login = h2o_login(service)
    with visit(service, refusals=[422], http_credentials={"username": login.user, "password": login.password}) as page:
        expect(page.get_by_label("Min GQ", exact=True)).to_have_count(1)
        expect(page.get_by_label("Phenotypes", exact=True)).to_have_count(0)
        drop(page, cohort_files[:3])
        page.locator("input[type=file]").set_input_files(cohort_files[3])
        expect(page.locator(".files li")).to_have_count(4)
        photograph(page, "upload")
        press(page, "Upload")
        expect(page.locator(".facts dd")).to_contain_text(["601", "1,500"])
        dataset = service.call("GET", f"/datasets/{shown_id(page)}").json()
        expect(page.locator(".notes li")).to_have_text(dataset["notes"])

        schemas = service.http.get(f"{service.url}/openapi.json").json()["components"]["schemas"]
        default = schemas["TrainJob"]["properties"]["recipe"]["default"]
        expect(page.get_by_role("radio", name=f"{default} default")).to_be_checked()
        control(page, "Outcome").select_option("phenotype")
        expect(page.get_by_text(re.compile(r"Holds 1 \(36\d\), 2 \(24\d\)"))).to_be_visible()
        control(page, "Case value").fill("2")
        page.get_by_role("group", name="Covariates", exact=True).get_by_label("sex").check()
        control(page, "Groups").select_option("family")
        control(page, "preterm-baseline").check()
        recipe = service.call("GET", "/recipes/preterm-baseline").json()
        page.get_by_text("from the paper").first.click()
        for text in (recipe["description"], recipe["paper"], recipe["departures"][-1]["reason"]):
            expect(page.get_by_text(text)).to_be_visible()
        page.get_by_text("Change its settings").click()
        change_setting(page, "association.thresholds", "0.01, 0.001")
        change_setting(page, "classifier.epochs", "8")
        photograph(page, "form")
        press(page, "Train a model")

        job = wait_for_success(page)
        assert service.call("GET", f"/jobs/{job}").json()["request"] == {
            "kind": "train",
            "dataset": dataset["id"],
            "label": "phenotype",
            "case": "2",
            "covariates": ["sex"],
            "groups": "family",
            "recipe": "preterm-baseline",
            "set": {"association.thresholds": [0.01, 0.001], "classifier.epochs": 8},
        }
        metrics = service.call("GET", f"/jobs/{job}/metrics").json()
        expect(page.locator(".verdict p")).to_have_text(metrics["verdict"]["text"])
        board = {row[0]: row[3] for row in rows_of(page, "Leaderboard")}
        for model in metrics["models"]:
            tags = " chosen" * (model["name"] == metrics["best"]) + " baseline" * bool(model["baseline"])
            figures = [model["test"]["auc"], *model["test"]["intervals"]["auc"]]
            shown = re.findall(r"[0-9.]+", board[model["name"] + tags])
            assert list(map(float, shown)) == pytest.approx(figures, abs=6e-4)
        photograph(page, "results")

        follow(page, "Risks")
        tested = [row for row in predictions_of(service, job) if row["partition"] == "test"]
        expect(page.locator(".pager")).to_contain_text(f"1 to 25 of {len(tested)}")
        follow(page, "Report")
        expect(page.frame_locator("iframe").get_by_role("heading", name="Test rows").first).to_be_visible()
        photograph(page, "report")
        follow(page, "Downloads")
        with page.expect_download() as download:
            follow(page, "model.zip")
        assert download.value.path().read_bytes() == service.call("GET", f"/models/{job}/archive").content
        page.go_back()
        page.reload()
        expect(page.locator(".tabs [aria-current]")).to_have_text("Report")

        follow(page, "Open the model")
        page.get_by_role("button", name="Load into Flow").wait_for()
        follow(page, "Downloads")
        follow(page, "pgs.txt")
        expect(page.get_by_role("alert")).to_have_text(service.http.get(f"/models/{job}/pgs").json()["detail"])
        press(page, "Load into Flow")
        key = page.locator(".notice code").inner_text()
        photograph(page, "model")
        look_in_flow(page, key)

        follow(page, "Score a cohort")
        control(page, "Dataset").select_option(dataset["id"])
        photograph(page, "score")
        press(page, "Score")
        scored = predictions_of(service, wait_for_success(page))
        assert rows_of(page, "Risks")[0][0] == max(scored, key=lambda row: float(row["risk"]))["sample"]
        threshold = service.call("GET", f"/models/{job}").json()["threshold"]
        expect(page.locator(".histogram")).to_contain_text(f"a case is called from {threshold:.3f}")
        photograph(page, "risks")


def look_in_flow(page, key):
    address = urlsplit(page.get_by_role("link", name="Open Flow").get_attribute("href"))
    outside = set()

    def refuse(route):
        outside.add(urlsplit(route.request.url).netloc)
        route.abort()

    with page.context.route(lambda url: urlsplit(url).hostname != address.hostname, refuse):
        with page.expect_popup() as popup:
            follow(page, "Open Flow")
        flow = popup.value
        follow(flow, "getModels")
        follow(flow, key)
        expect(flow.locator("th:text-is('Model ID:') + td")).to_have_text(key)
        expect(flow.locator("th:text-is('Algorithm:') + td")).to_have_text("Deep Learning")
        # Both candidates as H2O trained them, and the stored model.
        expect(flow.get_by_role("link").filter(has_text=shown_id(page))).to_have_count(3)
        photograph(flow, "flow")
        flow.close()
    # H2O's own page asks for a web font, and does without it.
    assert outside <= {"fonts.googleapis.com"}


def test_a_running_job_is_followed_asked_to_finish_and_cancelled(visit, service, dataset, network_recipe):
    job = service.submit(kind="train", dataset=dataset, recipe=network_recipe(epochs=10_000, patience=10_000))
    try:
        with visit(service, f"#/jobs/{job}", refusals=[409, "net::ERR_INTERNET_DISCONNECTED"]) as page:
            line = page.locator(".curves .validation polyline").first
            expect(line).not_to_have_attribute("points", line.get_attribute("points"))
            assert 0 < float(page.get_by_role("progressbar").get_attribute("value")) < 1
            expect(page.get_by_role("region", name="Log")).to_contain_text(
                service.call("GET", f"/jobs/{job}/log").text.splitlines()[0]
            )
            page.context.set_offline(True)
            expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
            page.context.set_offline(False)
            expect(page.get_by_role("alert")).to_have_count(0)
            press(page, "Finish now")
            expect(page.get_by_text("Asked to finish")).to_be_visible()
            assert service.call("GET", f"/jobs/{job}").json()["finishing"]
            photograph(page, "running")

            page.locator(".page-head a").click()
            expect(page.get_by_role("button", name="Train a model")).to_be_visible()
            press(page, "Delete")
            press(page.get_by_role("dialog"), "Delete")
            expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(job)
            photograph(page, "refused-deletion")
            page.keyboard.press("Escape")
            page.go_back()

            press(page, "Cancel")
            press(page, "Cancel the job")
            expect(page.locator(".badge")).to_have_text("Cancelled")
            press(page, "Delete")
            press(page, "Keep it")
            assert service.http.get(f"/jobs/{job}").status_code == 200
            press(page, "Delete")
            press(page.get_by_role("dialog"), "Delete")
            expect(page.get_by_role("heading", level=1)).to_have_text("Jobs")
            assert service.http.get(f"/jobs/{job}").status_code == 404
    finally:
        service.http.post(f"/jobs/{job}/cancel")


def test_an_example_cohort_goes_through_the_other_analyses_in_a_narrow_window(visit, service):
    def check_layout():
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        controls = page.locator("input, select")
        assert controls.evaluate_all("all => all.filter((it) => !it.labels.length).map((it) => it.outerHTML)") == []

    with visit(service, viewport={"width": 380, "height": 760}) as page:
        control(page, "Samples").fill("300")
        control(page, "Variants").fill("200")
        check_layout()
        page.keyboard.press("Enter")
        cohort = wait_for_success(page)
        follow(page, "Use this cohort")
        expect(page.locator(".facts dd")).to_contain_text(["300", "200"])
        for tab, action in (
            ("Quality control", "Run quality control"),
            ("Association", "Test association"),
            ("Epistasis", "Search for interactions"),
            ("Audit", "Run the audit"),
        ):
            page.goto(f"{service.url}/#/datasets/{cohort}")
            page.get_by_role("link", name=tab).press("Enter")
            expect(page.locator(".tabs [aria-current]")).to_have_text(tab)
            expect(page.get_by_role("link", name=tab)).to_be_focused()
            if tab == "Audit":
                control(page, "linear").check()
                control(page, "Permutations").fill("1")
                control(page, "Folds").fill("2")
                photograph(page, "narrow-form")
            check_layout()
            press(page, action)
            result = service.call("GET", f"/jobs/{wait_for_success(page)}").json()["result"]
            assert len(rows_of(page, "Results")) == len(result["table"])
            expect(page.locator(".notes li")).to_have_text(result["notes"])
            check_layout()
        photograph(page, "narrow-results")
        follow(page, "Jobs")
        expect(page.get_by_role("heading", name="Jobs")).to_be_focused()
        assert rows_of(page, "List of jobs")[0][:3] == ["Audit: linear", "simulated cohort", "Succeeded"]


def test_names_stay_text_refusals_are_clear_and_a_long_table_is_paged(visit, service, tmp_path):
    odd = [MARKUP, "=1+1", 'say "hi"']
    training = write_table(tmp_path / "old.csv", [f"T{number}" for number in range(300)], labelled=True, seed=1)
    new = write_table(tmp_path / "new.csv", odd + [f"N{n}" for n in range(99_997)], labelled=False, seed=2)
    (tmp_path / "lonely.bed").write_bytes(b"\x6c\x1b\x01")
    with visit(service, refusals=[404, 422]) as page:
        page.locator("input[type=file]").set_input_files(tmp_path / "lonely.bed")
        press(page, "Upload")
        expect(page.get_by_role("alert")).to_contain_text("lonely")
        press(page, "Remove lonely.bed")
        page.locator("input[type=file]").set_input_files(training)
        page.get_by_text("Name and reading options").click()
        control(page, "Name").fill(MARKUP)
        press(page, "Upload")
        expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)

        control(page, "linear").check()
        control(page, "Folds").fill("1")
        press(page, "Train a model")
        expect(page.get_by_role("alert")).to_contain_text("“Folds”: Input should be greater than or equal to 2")
        control(page, "Folds").fill("")
        press(page, "Train a model")
        expect(page.get_by_role("alert")).to_contain_text("Say which marks the cases with “Case value”.")
        expect(page.get_by_role("alert")).to_contain_text(MARKUP)
        expect(page.locator("[aria-invalid]")).to_have_accessible_name("Case value")
        photograph(page, "refusal")
        control(page, "Case value").fill(MARKUP)
        press(page, "Train a model")
        model = wait_for_success(page)
        expect(page.locator(".notes").last).to_contain_text(MARKUP)

        follow(page, "Score a cohort")
        page.locator("input[type=file]").set_input_files(new)
        with slow_uploads(page):
            press(page, "Upload")
            expect(page.locator(".sending")).to_contain_text(re.compile(r"kB of 2\.\d MB"))
            press(page, "Stop")
        press(page, "Upload")
        press(page, "Score")
        risks = sorted((float(row["risk"]) for row in predictions_of(service, wait_for_success(page))), reverse=True)
        press(page, "Next")
        expect(page.locator(".pager")).to_contain_text("26 to 50 of 100,000")
        at = page.locator("th").all_inner_texts().index("Risk")
        assert [float(row[at]) for row in rows_of(page, "Risks")] == pytest.approx(risks[25:50], abs=6e-4)
        for name in odd:
            control(page, "Find a sample").fill(name)
            expect(page.locator("tbody td:first-child")).to_have_text([name])
        assert page.locator("main img").count() == 0

        page.goto(f"{service.url}/#/models/{model}")
        press(page, "Delete")
        press(page.get_by_role("dialog"), "Delete")
        expect(page.get_by_role("heading", level=1)).to_have_text("Models")
        page.go_back()
        expect(page.get_by_role("heading", level=1)).to_have_text("Not found")


def test_a_token_is_asked_for_once_and_serves_uploads_and_links(
    visit, start_service, dataset, service, cohort_files, tmp_path
):
    token = "a-token-for-the-tests-0123456789"
    archive = tmp_path / "model.zip"
    trained = service.follow(service.submit(kind="train", dataset=dataset, recipe="linear"))
    archive.write_bytes(service.call("GET", f"/models/{trained['model']}/archive").content)
    with (
        start_service(tmp_path / "home", tokens=token, java="/absent") as guarded,
        visit(guarded, "#/models", refusals=[401]) as page,
    ):
        control(page, "Access token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That token was not accepted.")
        photograph(page, "sign-in")
        control(page, "Access token").fill(token)
        page.keyboard.press("Enter")
        page.locator("input[type=file]").set_input_files(archive)
        press(page, "Import")
        follow(page, "Variants")
        first = service.call("GET", f"/models/{trained['model']}/features?limit=1").json()[0]
        assert rows_of(page, "What the model reads")[0][0] == first["id"]
        page.reload()
        follow(page, "Downloads")
        with page.expect_download() as download:
            follow(page, "pgs.txt")
        assert first["id"] in download.value.path().read_text()
        guarded.http.headers["Authorization"] = f"Bearer {token}"
        job = guarded.submit(kind="association", dataset=guarded.upload(cohort_files))
        page.goto(f"{guarded.url}/#/jobs/{job}/report")
        expect(page.frame_locator("iframe").get_by_role("heading", name="Strongest associations")).to_be_visible()
        press(page, "Sign out")
        expect(page.get_by_role("dialog", name="Sign in")).to_be_visible()
        assert page.context.cookies() == []


def test_the_page_allows_only_its_own_scripts_and_connections(service):
    policy = service.http.get(f"{service.url}/").headers["content-security-policy"]
    sources = {source for directive in policy.split("; ") for source in directive.split()[1:]}
    assert policy.startswith("default-src 'none'") and sources == {"'none'", "'self'", "'script'"}


def test_a_summary_counts_the_values_of_classes_but_not_of_ids_or_measurements(service, dataset):
    summary = service.call("GET", f"/datasets/{dataset}").json()
    assert sum(summary["column_values"]["phenotype"].values()) == 601
    assert {"family", "liability"} <= set(summary["columns"]) - set(summary["column_values"])
