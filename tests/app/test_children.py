"""Children are forks of one process, but share nothing with each other and outlive nobody."""

import os
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import cloudpickle
import psutil
import pytest

from app.children.parent import Children
from app.h2o_cluster import open_cluster
from app.home import Home
from app.settings import AppSettings
from pipelines.threads import thread_count


class Sent:
    """Arrives in the child as the function, which it could not import from here."""

    def __init__(self, function):
        self.function = function

    def __reduce__(self):
        return cloudpickle.loads, (cloudpickle.dumps(self.function),)


@pytest.fixture(scope="module")
def children(tmp_path_factory):
    (home := Home(tmp_path_factory.mktemp("children"), "seat")).scratch.mkdir(parents=True)
    with (
        open_cluster(AppSettings.load(java=home.root / "no-java"), home.scratch) as cluster,
        closing(Children(home, cluster, 3, has_flow=False)) as it,
    ):
        yield it


def test_a_child_leaves_no_state_file_or_process_behind(children, eventually, all_ended):
    def work(runtime):
        seen, os.environ["LEFT_BY_A_JOB"] = os.environ.get("LEFT_BY_A_JOB"), "1"
        return seen, thread_count(), tempfile.mkstemp()[1], subprocess.Popen(["sleep", "600"]).pid

    for _ in range(2):
        seen, threads, file, sleeper = children.run(Sent(work), "job")
        assert (seen, threads) == (None, 3) and "genorisk-scratch" in file and not Path(file).exists()
        eventually(lambda pid=sleeper: all_ended(it for it in psutil.process_iter() if it.pid == pid))


def test_a_killed_template_costs_no_work_and_is_replaced(children):
    def kill_template(runtime):
        (template := psutil.Process().parent()).kill()
        while os.getppid() == template.pid:
            time.sleep(0.01)
        return template.pid

    killed = children.run(Sent(kill_template), "job")
    assert children.run(Sent(lambda runtime: os.getppid()), "job") != killed
