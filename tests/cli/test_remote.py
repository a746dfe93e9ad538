import shutil
import signal
import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import pytest

from app.cli.results import ALWAYS_WRITTEN
from app.client import local_service

TOKEN = "a-token-0123456789"
QUICK = ("--recipe", "linear", "--set", "thresholds=0.05")
ENDLESS = ("simulate", "--samples", 20_000, "--variants", 2_000_000)


def without_h2o(home, **settings):
    return local_service(home, {"GENORISK_TOKENS": TOKEN, "GENORISK_JAVA": str(home / "no-java"), **settings})


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with without_h2o(tmp_path_factory.mktemp("remote") / "home") as (client, _):
        yield client


@pytest.fixture(scope="module")
def files(simulate):
    return simulate(samples=150, variants=120, causal=3, heritability=0.8, seed=5)


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("GENORISK_TOKEN", TOKEN)


@pytest.fixture
def both_ways(genorisk, service, tmp_path):
    """Runs a command here and on the service, and checks that no one could tell. Returns the remote run."""

    def run(kind, *arguments):
        here, there = tmp_path / f"{kind}-here", tmp_path / kind
        local = genorisk(*arguments, "--out", here)
        remote = genorisk(*arguments, "--out", there, "--server", service.url)
        assert (local.returncode, remote.returncode) == (0, 0), local.stderr + remote.stderr
        assert remote.stdout == local.stdout.replace(str(here), str(there))
        assert set(ALWAYS_WRITTEN.get(kind, ())) <= {path.name for path in there.iterdir()}
        for path in here.iterdir():
            if path.suffix in (".tsv", ".bed"):
                assert path.read_bytes() == (there / path.name).read_bytes(), path.name
        return remote

    return run


def start(*arguments):
    command = [sys.executable, "-m", "app", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)


def read_until(process, words):
    return next(line for line in process.stderr if words in line)


def test_jobs_give_the_same_output_and_files_as_here(both_ways, files, tmp_path):
    both_ways("simulate", "simulate", "--samples", 50, "--variants", 40, "--causal", 2)
    both_ways("train", "run", files.prefix, *QUICK, "--phenotypes", files.phenotypes, "--groups", "family")
    both_ways("predict", "predict", tmp_path / "train" / "model.zip", files.prefix)
    both_ways("epistasis", "epistasis", files.prefix)
    ids = pd.read_csv(files.phenotypes, sep="\t")[["FID", "IID"]]
    ids.to_csv(tmp_path / "kin.rel.id", sep="\t", header=False, index=False)
    np.savetxt(tmp_path / "kin.rel", np.kron(np.eye(75), [[1, 0.5], [0.5, 1]]), "%g", "\t")
    assert "75 related pairs" in both_ways("qc", "qc", files.prefix, "--relationships", tmp_path / "kin").stderr


def test_the_service_need_not_guess_which_table_is_which(both_ways, tmp_path):
    random, label = np.random.default_rng(0), "status (0=no, 1=yes)"
    people = pd.Index([f"P{number}" for number in range(80)], name="id")
    tables = {
        "first": pd.DataFrame({"rs1": random.integers(3, size=80), "rs2": random.integers(3, size=80)}, people),
        "second": pd.DataFrame({"rs3": random.integers(3, size=80), "rs4": random.integers(3, size=80)}, people),
        "third": pd.DataFrame(random.integers(2, size=(80, 20)), people).add_prefix("x").rename(columns={"x0": label}),
    }
    for folder, table in tables.items():
        (tmp_path / folder).mkdir()
        table.to_csv(tmp_path / folder / "table.csv")
    first, second, third = (tmp_path / folder / "table.csv" for folder in tables)
    both_ways("association", "assoc", first, second, "--phenotypes", third, "--label", label, "--values", "genotypes")
    assert len(pd.read_csv(tmp_path / "association" / "association.tsv", sep="\t")) == 4


def test_a_refused_job_exits_2_and_leaves_no_upload(genorisk, service, files, tmp_path, monkeypatch):
    monkeypatch.setenv("GENORISK_SERVER", service.url)
    before = service.call("GET", "/datasets").json()
    done = genorisk("assoc", files.prefix, "--label", "absent", "--out", tmp_path)
    assert done.returncode == 2 and "'absent'" in done.stderr
    assert service.call("GET", "/datasets").json() == before
    assert list(tmp_path.iterdir()) == []


def test_input_that_is_refused_during_the_job_exits_2_too(genorisk, service, simulate, tmp_path):
    arguments = ("qc", simulate(samples=60, variants=50, causal=2, missing_rate=0.3).prefix, "--profile", "anderson")
    local = genorisk(*arguments, "--out", tmp_path)
    remote = genorisk(*arguments, "--out", tmp_path, "--server", service.url)
    assert (local.returncode, remote.returncode) == (2, 2)
    assert remote.stderr.splitlines()[-1] == local.stderr.splitlines()[-1]
    assert service.call("GET", "/jobs").json()[0]["state"] == "failed"


def test_a_wrong_token_or_address_is_named(genorisk, service, monkeypatch):
    monkeypatch.setenv("GENORISK_TOKEN", "wrong")
    for server, cause in ((service.url, "GENORISK_TOKEN"), ("127.0.0.1:80", "http://"), ("http://a:pw@[", "http://")):
        done = genorisk("jobs", "list", "--server", server)
        assert done.returncode == 2 and cause in done.stderr and ":pw" not in done.stderr


def test_a_detached_job_on_a_stored_dataset_is_fetched_later(genorisk, service, files, tmp_path, monkeypatch):
    monkeypatch.setenv("GENORISK_SERVER", f"{service.url}/v1/")
    dataset = service.upload([files.prefix.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")])
    assert genorisk("assoc", f"dataset:{dataset}", "--min-gq", 20, "--detach").returncode == 2
    job = genorisk("assoc", f"dataset:{dataset}", "--detach").stdout.strip()
    assert genorisk("jobs", "follow", job, "--out", tmp_path).returncode == 0
    assert len(pd.read_csv(tmp_path / "association.tsv", sep="\t")) == 120
    assert genorisk("jobs", "list").stdout.splitlines()[1].split()[:3] == [job, "association", "succeeded"]
    assert "Done" in genorisk("jobs", "log", job).stdout
    assert genorisk("jobs", "finish", job).returncode == genorisk("jobs", "cancel", job).returncode == 2


def test_ctrl_c_leaves_the_job_running_until_it_is_cancelled(genorisk, service, tmp_path, monkeypatch):
    monkeypatch.setenv("GENORISK_SERVER", service.url)
    with start(*ENDLESS, "--out", tmp_path) as command:
        job = read_until(command, "Ctrl-C").split()[1].rstrip(".")
        read_until(command, "%")
        command.send_signal(signal.SIGINT)
        assert f"genorisk jobs follow {job}" in command.stderr.read()
    assert service.call("GET", f"/jobs/{job}").json()["state"] in ("queued", "running")
    assert genorisk("jobs", "cancel", job).returncode == 0
    done = genorisk("jobs", "follow", job)
    assert done.returncode == 1 and "cancelled" in done.stderr


def test_the_command_waits_out_a_restart_of_the_service(genorisk, files, tmp_path):
    with without_h2o(tmp_path / "home") as (first, process):
        blocker = genorisk(*ENDLESS, "--detach", "--server", first.url).stdout.strip()
        command = start("assoc", files.prefix, "--out", tmp_path / "out", "--server", first.url)
        read_until(command, "Ctrl-C")
        process.stop()
    with command:
        read_until(command, "Trying again")
        unreachable = genorisk("jobs", "list", "--server", first.url)
        with without_h2o(tmp_path / "home", GENORISK_PORT=str(httpx.URL(first.url).port)) as (second, _):
            second.call("POST", f"/jobs/{blocker}/cancel")
            command.communicate()
            assert [job["state"] for job in second.call("GET", "/jobs").json()] == ["succeeded", "cancelled"]
    assert command.returncode == 0 and (tmp_path / "out" / "association.tsv").exists()
    assert unreachable.returncode == 1 and "does not answer" in unreachable.stderr


def test_a_clash_with_an_input_is_refused_before_anything_is_read_or_sent(genorisk, service, files, tmp_path):
    for suffix in (".bim", ".fam"):
        shutil.copy(files.prefix.with_suffix(suffix), tmp_path / f"cleaned{suffix}")
    (tmp_path / "cleaned.bed").write_text("unreadable")
    for server in ("", service.url):
        done = genorisk("qc", tmp_path / "cleaned", "--out", tmp_path, "--server", server)
        assert done.returncode == 2 and "would replace 'cleaned.bed'" in done.stderr
