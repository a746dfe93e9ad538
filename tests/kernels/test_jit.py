import subprocess
import sys

PROGRAM = """
import math, sys
import numpy as np
from pipelines.kernels.jit import kernel

@kernel
def tails(values):
    out = np.zeros(len(values))
    for index in range(len(values)):
        out[index] = math.erfc(values[index])
    return out

def show(dtype):
    assert np.allclose(tails(np.arange(2, dtype=dtype)), [1, math.erfc(1)])
    print(len(tails.stats.cache_hits), "numba.np.linalg" in sys.modules, "scipy.linalg" in sys.modules)

for dtype in sys.argv[1:]:
    show(dtype)
"""


def test_a_cached_kernel_runs_without_the_compiler_which_still_works_afterwards(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(*dtypes):
        command = [sys.executable, tmp_path / "program.py", *dtypes]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()

    assert run("float64") == ["0 True True"]
    assert run("float64", "float32") == ["1 False False", "1 True True"]
