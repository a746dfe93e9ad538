"""One cross-validated job on one worker of one thread, and on two."""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import psutil

from app.client import Client, local_service
from app.processes import TiedProcess
from benchmarks.measure import Measurement, cohort, compare
from pipelines.schema import parse_assignment
from pipelines.search.routes import ROUTES


def wait_until_idle(client: Client, workers: int) -> None:
    """Start-up and the imports of the waiting children are no part of a job's time."""

    def spent() -> float:
        return sum(sum(process.cpu_times()) for process in psutil.Process().children(recursive=True))

    while len(client.call("GET", "/health").json()["workers"]["alive"]) < workers:
        time.sleep(0.2)
    for _ in range(60):
        before = spent()
        time.sleep(1)
        if spent() - before < 0.2:
            return


def run(client: Client, **request: object) -> tuple[Measurement, str]:
    id = client.submit(kind="train", **request)
    # Seldom, as the client shares the cores; the job's record has the exact times.
    while (job := client.call("GET", f"/jobs/{id}").json())["state"] in ("queued", "running"):
        time.sleep(1)
    if job["state"] != "succeeded":
        raise SystemExit(job["error"])
    seconds = (datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(job["created_at"])).total_seconds()
    return Measurement(seconds), client.call("GET", f"/jobs/{id}/artifacts/predictions.tsv").text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("samples", 1527), ("variants", 200_000), ("folds", 6)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--recipe", default="auto")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    # H2O's threads are its own, so with it a worker would not be held to one core.
    without_h2o = {"routes": [name for name in ROUTES if name != "automl"]} if options.recipe == "auto" else {}
    settings = without_h2o | dict(map(parse_assignment, options.set))
    files = cohort(samples=options.samples, variants=options.variants)
    paths = [*(files.prefix.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")), files.phenotypes]

    times, predictions = {}, set()
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=files.prefix.parent)), "home")
        environment = {"GENORISK_EMBEDDED_WORKER": "false", "GENORISK_LOG_LEVEL": "warning"}
        client, _ = stack.enter_context(local_service(home, environment))
        request = {"dataset": client.upload(paths), "recipe": options.recipe, "set": settings}
        for count in (1, 2):
            command = [sys.executable, "-P", "-m", "app", "worker", "--home", str(home), "--threads", "1"]
            stack.callback(stack.enter_context(TiedProcess(command, home.with_name("log"), environment)).stop, 30)
            if count == 1:
                run(client, **request)  # compiles the kernels and reads the dataset into memory
            wait_until_idle(client, count)
            times[count], text = run(client, folds=options.folds, **request)
            predictions.add(text)

    title = f"{options.recipe}, {options.folds} folds and the final fit, {options.samples:,} x {options.variants:,}"
    compare(title, {"one worker": times[1]}, {"two workers": times[2]})
    if len(predictions) > 1:
        raise SystemExit("The two runs' predictions differ.")
    print("The two runs' predictions are identical.")


if __name__ == "__main__":
    main()
