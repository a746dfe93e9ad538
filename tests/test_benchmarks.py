"""`python -m benchmarks` forgets no case, and tells a failure from a time."""

import sys
from typing import get_args

import psutil

from app.jobs.kinds import TASKS
from benchmarks.cases import all_cases
from benchmarks.inputs import SIZES, Files
from benchmarks.measure import measure
from benchmarks.plan import PEERS, USUAL_SIZES, make_plan
from benchmarks.running import attempt
from benchmarks.table import markdown
from benchmarks.ways import WAYS
from pipelines.formats.sources import Format
from pipelines.recipe import preset_names


def test_even_the_quick_plan_has_every_kind_recipe_and_format(tmp_path):
    cases = [step.case for step in make_plan(all_cases(), USUAL_SIZES, (*WAYS, PEERS), ["*"], quick=True)]
    files = Files(SIZES["tiny"], 1, tmp_path)
    jobs = [case.job(files) for case in cases if case.job and not case.reads]
    tasks = [TASKS[job.kind].parse(job.request) for job in jobs]
    assert {task.kind for task in tasks} == set(TASKS)
    assert {task.recipe for task in tasks if task.kind == "train"} == set(preset_names())
    assert {case.reads for case in cases if case.reads} == set(get_args(Format))


def test_a_wrong_exit_status_is_a_failure_with_its_output():
    result = attempt(lambda: measure(["sh", "-c", "echo no such cohort; exit 3"]), limit=60)
    assert result["status"] == "failed"
    assert "seconds" not in result
    assert "exited with 3:\nno such cohort" in result["error"]


def test_a_run_past_the_limit_is_ended():
    before = set(psutil.Process().children())
    result = attempt(lambda: measure([sys.executable, "-c", "import time; time.sleep(500)"]), limit=0.5)
    assert result == {"status": "timed out", "seconds": 0.5}
    assert set(psutil.Process().children()) <= before


def test_the_table_shows_where_a_peer_is_ahead_and_what_did_not_finish():
    def result(case, way, **values):
        return {"case": case, "size": "small", "way": way, "peer": way not in WAYS, "status": "ok", **values}

    text = markdown(
        [
            result("qc", "cli", seconds=1.0),
            result("qc", "PLINK", seconds=120, status="timed out"),
            result("predict", "cli", seconds=9.0),
            result("predict", "cli", seconds=2.0),
            result("predict", "rest", status="failed", error="Failed:\nno worker"),
            result("predict", "plink2", seconds=0.5),
        ]
    )
    everything, ahead, unfinished = text.split("### ")[1:]
    assert "over 120x" in everything
    assert "| predict | small | plink2: 0.5 s | cli 2 s (0.25x) |" in ahead
    assert "qc" not in ahead
    assert "| predict | small | rest | no worker |" in unfinished
