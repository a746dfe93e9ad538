"""What the service adds, and how it bears load: `python -m benchmarks.service [overhead] [load] [upload]`."""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import psutil

from app.cli.console import print_table
from app.client import Client, local_service
from benchmarks.measure import GENORISK, PAPER_SAMPLES, Measurement, cohort, compare, measure
from benchmarks.polling import poll

_WARM_UP_SECONDS = 10
_LISTED = 20
_ENDLESS = {
    "steps": [{"kind": "association", "thresholds": [0.01]}],
    "learners": [{"kind": "classifier", "hidden": [width], "epochs": 100_000, "patience": 0} for width in (64, 65)],
}


def timed(work: Callable[[], object], repeats: int = 1) -> Measurement:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return Measurement(median(seconds))


def finished(client: Client, **request: object) -> dict:
    job = client.follow(client.submit(**request))
    if job["state"] != "succeeded":
        raise SystemExit(job["error"])
    return job


def seconds_between(job: dict, start: str, stop: str) -> Measurement:
    return Measurement((datetime.fromisoformat(job[stop]) - datetime.fromisoformat(job[start])).total_seconds())


def copy_to_disk(files: list[Path], folder: Path) -> None:
    for file in files:
        with Path(shutil.copy(file, folder)).open("rb") as copy:
            os.fsync(copy.fileno())


def one_sample(client: Client, dataset: str, n_features: int, calls: int) -> None:
    steps = [{"kind": "association", "thresholds": [1], "max_variants": n_features}]
    job = finished(client, kind="train", dataset=dataset, recipe={"steps": steps, "learners": [{"kind": "logistic"}]})
    features = client.call("GET", f"/models/{job['model']}/features").json()
    samples = {
        "values in order": {"values": [index % 3 for index in range(len(features))]},
        "dosages by id": {"genotypes": {feature["id"]: index % 3 for index, feature in enumerate(features)}},
        "letters by id": {"genotypes": {it["id"]: it["counted_allele"] + it["other_allele"] for it in features}},
    }
    # The plainest client, so that its own cost does not flatter the ratio.
    connection = HTTPConnection(client.url.removeprefix("http://"))

    def call(method: str, path: str, body: bytes | None = None) -> None:
        connection.request(method, path, body, {"Content-Type": "application/json"})
        answer = connection.getresponse()
        content = answer.read()
        if answer.status != 200:
            raise SystemExit(content.decode())

    time.sleep(_WARM_UP_SECONDS)
    runs = {"/v1/health": timed(lambda: call("GET", "/v1/health"), calls)}
    for name, sample in samples.items():
        body = json.dumps({"samples": [sample]}).encode()
        runs[name] = timed(lambda body=body: call("POST", f"/v1/models/{job['model']}/predict", body), calls)
    print(f"\nOne sample, {len(features):,} variants, median of {calls} calls")
    health = runs["/v1/health"].seconds
    print_table(
        [
            {"call": name, "ms": f"{run.seconds * 1000:.2f}", "x health": f"{run.seconds / health:.1f}"}
            for name, run in runs.items()
        ]
    )


def overhead(client: Client, files: list[Path], folder: Path, sizes: argparse.Namespace) -> None:
    copy = timed(lambda: copy_to_disk(files, folder))
    upload = timed(lambda: client.upload(files))
    compare("Storing a cohort", {"copy and fsync": copy}, {"upload and conversion": upload})
    dataset = client.call("GET", "/datasets").json()[0]["id"]

    command = measure([GENORISK, "assoc", files[0], "--out", folder / "out"], repeats=3)
    job = finished(client, kind="association", dataset=dataset)
    ours = {
        "job, accepted to finished": seconds_between(job, "created_at", "finished_at"),
        "of which in the queue": seconds_between(job, "created_at", "started_at"),
    }
    compare("Association", {"genorisk assoc": command}, ours)
    one_sample(client, dataset, sizes.features, sizes.calls)


def load(client: Client, files: list[Path], sizes: argparse.Namespace) -> None:
    """The same polls of an idle service and of one that trains on every core."""
    dataset = client.upload(files)

    def submit(count: int) -> list[str]:
        return [client.submit(kind="association", dataset=dataset) for _ in range(count)]

    def cancel(jobs: list[str]) -> None:
        for job in reversed(jobs):
            client.http.post(f"/jobs/{job}/cancel")

    # So that the idle service has as long a list to give.
    cancel(jobs := submit(_LISTED))
    rows, queued = [], []
    with ProcessPoolExecutor(1, get_context("spawn")) as pollers:

        def phase(name: str, job: str, meanwhile: Callable[[], object] = lambda: None) -> None:
            paths = [*[f"/v1/jobs/{job}"] * 8, "/v1/health", f"/v1/jobs?limit={_LISTED}"]
            pollers.submit(poll, httpx.URL(client.url).port, paths, sizes.clients, 1).result()
            psutil.cpu_percent()
            polling = pollers.submit(poll, httpx.URL(client.url).port, paths, sizes.clients, sizes.seconds)
            meanwhile()
            polls = polling.result()
            p50, p99 = np.percentile(polls.seconds, [50, 99]) * 1000
            row = {"phase": name, "requests": len(polls.seconds), "errors": polls.errors, "CPU %": psutil.cpu_percent()}
            rows.append(row | {"p50 ms": p50, "p99 ms": p99, "x idle": p99 / rows[0]["p99 ms"] if rows else 1.0})

        time.sleep(_WARM_UP_SECONDS)
        phase("idle", jobs[0])
        training = client.submit(kind="train", dataset=dataset, recipe=_ENDLESS)
        phase("training starts, jobs arrive", training, lambda: queued.extend(submit(sizes.jobs)))
        phase("training, jobs queued", training)
    workers = client.call("GET", "/health").json()["workers"]
    if (workers["running"], workers["queued"]) != (1, sizes.jobs):
        raise SystemExit(f"The training did not last, so the figures say nothing: {workers}")
    cancel([training, *queued])
    print(f"\n{sizes.clients} clients polling twice a second, {sizes.jobs} jobs")
    print_table(rows)


def write_noise(prefix: Path, samples: int, variants: int) -> list[Path]:
    """A PLINK fileset of random bytes: simulating one of this size would take longer than the benchmark."""
    bed, bim, fam = files = [prefix.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")]
    random = np.random.default_rng(0)
    with bed.open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        file.writelines(random.bytes(samples // 4 * 1000) for _ in range(variants // 1000))
    bim.write_text("".join(f"1 rs{index} 0 {index + 1} A G\n" for index in range(variants)))
    fam.write_text("".join(f"0 P{index} 0 0 1 {index % 2 + 1}\n" for index in range(samples)))
    return files


def upload(client: Client, service: psutil.Process, folder: Path, sizes: argparse.Namespace) -> None:
    """Two uploads with the same variants, one with ten times the samples."""
    rows, variants = [], 200_000
    for samples in (sizes.megabytes * 2 // 4 * 4, sizes.megabytes * 20):
        files = write_noise(folder / "noise", samples, variants)
        peaks, started = dict.fromkeys(("client MB", "API MB", "converter MB"), 0), time.perf_counter()
        with ThreadPoolExecutor(1) as pool:
            uploading = pool.submit(client.upload, files)
            while not uploading.done():
                with suppress(psutil.NoSuchProcess):
                    children = [child for child in service.children(True) if "app.children" in child.cmdline()]
                    for name, processes in zip(peaks, ([psutil.Process()], [service], children), strict=True):
                        memories = [process.memory_info() for process in processes]
                        peaks[name] = max([peaks[name], *((it.rss - it.shared) // 10**6 for it in memories)])
                time.sleep(0.05)
        rows.append({"file MB": files[0].stat().st_size // 10**6, "seconds": time.perf_counter() - started, **peaks})
        client.call("DELETE", f"/datasets/{uploading.result()}")
    print("\nUpload and conversion, with peak memory less mapped files")
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="overhead, load or upload; by default all")
    defaults = {"samples": PAPER_SAMPLES, "variants": 200_000, "features": 4666, "calls": 500}
    for name, default in (defaults | {"clients": 50, "jobs": 200, "seconds": 20, "megabytes": 2000}).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    sizes = parser.parse_args()
    prefix = cohort(samples=sizes.samples, variants=sizes.variants).prefix
    files = [prefix.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")]
    with tempfile.TemporaryDirectory(dir=prefix.parent) as name, local_service(Path(name, "home")) as (client, process):
        parts = {
            "upload": lambda: upload(client, psutil.Process(process.pid), Path(name), sizes),
            "overhead": lambda: overhead(client, files, Path(name), sizes),
            "load": lambda: load(client, files, sizes),
        }
        if not set(sizes.parts) <= set(parts):
            parser.error(f"the parts are {', '.join(parts)}")
        while client.call("GET", "/health").json()["h2o"]["state"] == "starting":
            time.sleep(0.5)
        for part in sizes.parts or parts:
            parts[part]()


if __name__ == "__main__":
    main()
