"""What the service adds: `python -m benchmarks.service [--samples N] [--variants N] [--features N] [--calls N]`."""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from app.cli.console import print_table
from app.client import Client, local_service
from benchmarks.measure import GENORISK, PAPER_SAMPLES, Measurement, cohort, compare, measure

_WARM_UP_SECONDS = 10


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"samples": PAPER_SAMPLES, "variants": 200_000, "features": 4666, "calls": 500}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    sizes = parser.parse_args()
    prefix = cohort(samples=sizes.samples, variants=sizes.variants).prefix
    files = [prefix.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")]
    with tempfile.TemporaryDirectory(dir=prefix.parent) as name, local_service(Path(name, "home")) as (client, _):
        while client.call("GET", "/health").json()["h2o"]["state"] == "starting":
            time.sleep(0.5)
        copy = timed(lambda: copy_to_disk(files, Path(name)))
        upload = timed(lambda: client.upload(files))
        compare("Storing a cohort", {"copy and fsync": copy}, {"upload and conversion": upload})
        dataset = client.call("GET", "/datasets").json()[0]["id"]

        command = measure([GENORISK, "assoc", prefix, "--out", Path(name, "out")], repeats=3)
        job = finished(client, kind="association", dataset=dataset)
        ours = {
            "job, accepted to finished": seconds_between(job, "created_at", "finished_at"),
            "of which in the queue": seconds_between(job, "created_at", "started_at"),
        }
        compare("Association", {"genorisk assoc": command}, ours)
        one_sample(client, dataset, sizes.features, sizes.calls)


if __name__ == "__main__":
    main()
