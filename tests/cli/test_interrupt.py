import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from pipelines.tasks.train import TrainTask


def is_h2o(process):
    """Not the short-lived Java that is asked for its version."""
    with suppress(psutil.NoSuchProcess):
        return process.name() == "java" and "-jar" in process.cmdline()


def test_the_first_ctrl_c_keeps_the_best_so_far_and_spares_the_jvm(simulate, tmp_path):
    files = simulate(samples=200, variants=100, causal=3, heritability=0.8, seed=6)
    endless = ("--set", "routes=automl,boosting", "--set", "automl_models=100", "--set", "thorough=true")
    command = [sys.executable, "-m", "app", "run", files.prefix, "--recipe", "auto", *endless, "--out", tmp_path]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        run.stderr.readline()
        while not (jvms := [child for child in run.children() if is_h2o(child)]):
            assert run.poll() is None
            time.sleep(0.05)
        # As a terminal does: to the whole foreground group.
        os.killpg(run.pid, signal.SIGINT)
        assert os.getpgid(jvms[0].pid) != run.pid
        said = run.stderr.read()
    assert run.returncode == 0, said
    assert "best model so far" in said and "boosting: The search was asked to finish." in said
    assert (tmp_path / "model.zip").exists() and not jvms[0].is_running()


@pytest.mark.parametrize(("recipe", "presses"), [(("auto", "--set", "routes=ridge"), 2), (("linear",), 1)])
def test_the_second_ctrl_c_aborts_a_search_and_the_first_any_other_job(
    genorisk, small_files, tmp_path, monkeypatch, recipe, presses
):
    asked = []

    def press_until_stopped(task, inputs, out, runtime):
        (out / "metrics.json").touch()
        for _ in range(3):
            asked.append(runtime.asked_to_finish())
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(TrainTask, "run", press_until_stopped)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    done = genorisk("run", small_files.prefix, "--recipe", *recipe, "--out", tmp_path)
    signal.signal(signal.SIGINT, before)
    assert (done.returncode, asked) == (1, [False, True][:presses])
    assert list(tmp_path.iterdir()) == []
