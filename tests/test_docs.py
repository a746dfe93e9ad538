"""The manual's examples run, and its links lead somewhere."""

import gzip
import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from app.cli.main import commands
from app.cli.task_command import parse_request
from app.client import local_service
from pipelines.formats.load import read_dataset
from pipelines.tasks.audit import AuditTask
from pipelines.tasks.train import TrainTask

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
DEFAULT_SERVICE = "http://127.0.0.1:8000"


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", page.read_text(), re.DOTALL)


def shell_lines(page):
    return "".join(blocks(page, "sh|bash")).replace("\\\n", "").splitlines()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def read_json(path):
    return json.loads(Path(path).read_text())


def read_tsv(path):
    return pd.read_csv(path, sep="\t")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse(page):
    for line in re.findall(r"^(?:\w+=\S+ )*(?:\.venv/bin/)?genorisk (.*)", "\n".join(shell_lines(page)), re.M):
        name, *arguments = shlex.split(line, comments=True)
        options = commands.get_command(None, name).make_context(name, arguments).params
        task = {"run": TrainTask, "audit": AuditTask}.get(name)
        if task and not (options["recipe"] or "").endswith(".toml"):
            assert parse_request(task, options).resolved_recipe().name
    for target in re.findall(r"(?:^|`)make ([\w-]+)", "\n".join([*shell_lines(page), page.read_text()])):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()


def test_the_readme_lists_every_page_and_the_command_line_page_every_command():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= set(
        re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())
    )
    assert set(commands.list_commands(None)) <= set(re.findall(r"^\| \[`(\w+)", (DOCS / "cli.md").read_text(), re.M))


@pytest.fixture
def empty_folder(h2o_address, tmp_path, monkeypatch):
    """The current folder, with the tests' H2O in place of a new JVM for each command."""
    for name, value in vars(h2o_address()).items():
        monkeypatch.setenv(f"GENORISK_H2O_{name.upper()}", value)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def serve(empty_folder):
    """`genorisk serve` on a free port, until the test ends."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(local_service(empty_folder / "genorisk-home"))[0]


@pytest.fixture
def follow(genorisk, serve, monkeypatch):
    """Type a page's commands in order. Returns what they printed, and the service if they started one."""

    def follow(page):
        printed, service = "", None
        for line in shell_lines(page):
            match shlex.split(line.replace(DEFAULT_SERVICE, service.url) if service else line, comments=True):
                case [] | ["make", _] | ["source", _]:
                    continue
                case ["genorisk", "serve"]:
                    service = serve()
                    continue
                case ["export", assignment]:
                    monkeypatch.setenv(*assignment.split("="))
                    continue
                case ["genorisk", *arguments]:
                    ended = genorisk(*arguments)
                case words:
                    ended = subprocess.run(words, capture_output=True, text=True)
            assert ended.returncode == 0, f"{line}\n{ended.stderr}"
            printed += ended.stdout
        return printed, service

    return follow


def link_files(files, folder):
    for path in files.prefix.parent.iterdir():
        (folder / path.name).symlink_to(path)


def write_vcf(cohort, path):
    names = [f"new{row}" for row in range(10)]
    lines = ["##fileformat=VCFv4.2", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT " + " ".join(names)]
    for site, calls in zip(cohort.features.table.to_pylist(), cohort.matrix.dense()[: len(names)].T, strict=True):
        place = "{chrom} {pos} {id} {other_allele} {counted_allele} . . . GT ".format(**site)
        lines.append(place + " ".join({0: "0/0", 1: "0/1", 2: "1/1"}.get(call, "./.") for call in calls))
    path.write_bytes(gzip.compress("\n".join([*lines, ""]).replace(" ", "\t").encode()))


def test_the_readmes_commands_run(follow, simulate, empty_folder):
    files = simulate(samples=110, variants=60, causal=2, heritability=0.9, seed=1)
    link_files(files, empty_folder)
    pedigree = pd.read_csv("cohort.fam", sep=r"\s+", header=None)
    pd.DataFrame({"IID": pedigree[1], "preterm": pedigree[5] - 1}).to_csv("samples.csv", index=False)
    write_vcf(read_dataset(files.prefix).cohort, empty_folder / "new_cohort.vcf.gz")
    _, service = follow(ROOT / "README.md")
    assert read_json("results/metrics.json")["verdict"]["code"] == "adds" and Path("results/report.html").exists()
    assert read_tsv("scores/predictions.tsv").risk.between(0, 1).sum() == 10
    assert read_tsv("scores/contributions.tsv")["sample"].nunique() == 10
    assert "<title>genorisk" in service.http.get(f"{service.url}/").text


def test_the_tutorial_runs_and_shows_what_it_says(follow):
    printed, service = follow(DOCS / "tutorial.md")
    causal = set(read_tsv("example/cohort.truth.tsv").id)
    strongest = read_tsv("assoc/clumps.tsv").id[0]
    assert strongest in causal and strongest in (DOCS / "tutorial.md").read_text()
    assert read_tsv("results/importance.tsv").id[0] == strongest
    verdict = read_json("results/metrics.json")["verdict"]
    assert verdict["code"] == "adds" and verdict["text"] in printed
    audit = read_json("audit/audit.json")
    assert audit["permuted_auc"] < 0.56 < audit["permuted_leaky_auc"] and audit["honest_auc"] < audit["leaky_auc"]
    scores = read_tsv("scores/predictions.tsv")
    assert set(scores.partition) == {"train", "external"} and scores.risk.median() < 0.1
    assert [job["state"] for job in service.call("GET", "/jobs").json()] == ["succeeded"]
    assert Path("served/model.zip").exists()


def test_the_rest_pages_journey_runs(serve, simulate, empty_folder):
    files = simulate(samples=150, variants=2, causal=2, heritability=0.9, ld_block=1, x_fraction=0, seed=1)
    link_files(files, empty_folder)
    Path("cohort.bim").unlink()
    Path("cohort.bim").write_text("1 rs1 0 100 A G\n2 rs2 0 200 C T\n")
    read_tsv(files.phenotypes).to_csv("phenotypes.csv", index=False)
    service = serve()
    (journey,) = blocks(DOCS / "rest.md", "bash")
    setup, *calls = re.split(r"^curl ", journey.replace(DEFAULT_SERVICE, service.url), flags=re.M)
    real_ids = {}
    for call in calls:
        for shown, real in real_ids.items():
            call = call.replace(shown, real)
        script = f"{setup}curl --fail-with-body --silent --noproxy '*' {call}"
        ended = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
        assert ended.returncode == 0, f"{call}\n{ended.stdout}"
        if shown := re.search(r'^# \{"id": "(\w+)"', call, re.M):
            real_ids[shown[1]] = json.loads(ended.stdout)["id"]
        if "# until" in call:
            assert service.follow(json.loads(ended.stdout)["id"])["state"] == "succeeded"
    (prediction,) = json.loads(ended.stdout)["predictions"]
    assert 0 < prediction["risk"] < 1 and prediction["coverage"] == 1
    assert "<html" in Path("report.html").read_text()


def test_the_python_examples_run(small_files, empty_folder):
    link_files(small_files, empty_folder)
    names = {}
    exec("".join(blocks(DOCS / "python.md", "python")), names)
    assert names["risks"].shape == (601,) and names["risks"].std() > 0.05
    assert names["contributions"].groupby("sample").size().max() == 3
    assert names["audit"]["honest_auc"] > 0.7 > names["audit"]["permuted_auc"]
    assert Path("results/report.html").exists()
