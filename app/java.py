"""Finding a Java that H2O runs on."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pipelines.errors import EngineError

SUPPORTED = range(8, 18)
_ADVICE = (
    f"H2O needs Java {SUPPORTED[0]} to {SUPPORTED[-1]}. Run `make install`, install openjdk-17-jre-headless, "
    "or set GENORISK_JAVA to the java program."
)


def find_java(configured: Path | None = None) -> Path:
    """The configured program; else the first supported one of the virtual environment, JAVA_HOME and PATH."""
    if configured:
        candidates = [str(configured)]
    else:
        homes = [Path(sys.prefix, "java"), os.environ.get("JAVA_HOME")]
        candidates = [*(str(Path(home, "bin", "java")) for home in homes if home), "java"]
    faults = []
    for program in filter(None, map(shutil.which, candidates)):
        version = _major_version(program)
        if version in SUPPORTED:
            return Path(program)
        faults.append(f"{program} is Java {version}." if version else f"{program} does not run as Java.")
    absent = f"There is no program {configured}." if configured else "Java was not found."
    raise EngineError(f"{' '.join(faults) or absent} {_ADVICE}")


def _major_version(program: str) -> int | None:
    try:
        banner = subprocess.run([program, "-version"], capture_output=True, timeout=60, check=True).stderr
    except (OSError, subprocess.SubprocessError):
        return None
    # Up to Java 8, the version reads "1.8.0".
    found = re.search(rb'version "(?:1\.)?(\d+)', banner)
    return int(found[1]) if found else None
