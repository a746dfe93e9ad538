import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from pipelines.formats.load import read_dataset
from pipelines.simulate.cohort import simulate_cohort
from pipelines.simulate.settings import Simulation

# No deadline: a kernel's first call compiles it.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The public data, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def simulate(tmp_path_factory):
    """`simulate(samples=..., ...)` writes a cohort and returns its `SimulatedFiles`."""
    return lambda **values: simulate_cohort(Simulation(**values), tmp_path_factory.mktemp("simulated") / "cohort")


@pytest.fixture(scope="session")
def small_files(simulate):
    """A cohort with a strong additive signal. Shared between tests: do not change its files."""
    return simulate(samples=601, variants=1500, causal=6, heritability=0.8, missing_rate=0.004, seed=1)


@pytest.fixture(scope="session")
def small_dataset(small_files):
    return read_dataset(small_files.prefix, small_files.phenotypes)


@pytest.fixture(scope="session")
def h2o_address():
    """One real JVM for all tests, as the callable that `Runtime(h2o=...)` takes."""
    from app.h2o_cluster import cluster_for_command

    with cluster_for_command() as address:
        yield address


@pytest.fixture
def genorisk(capsys):
    """Run a command in this process; returns a `CompletedProcess`."""
    from app.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess([sys.executable, *arguments], stop.value.code, *capsys.readouterr())

    return run
