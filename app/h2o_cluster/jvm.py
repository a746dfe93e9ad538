"""The command that starts an H2O node.

Whoever can call H2O can run code as its user, so ours always has a login. `h2o.init()` is not used: it multicasts,
and attaches to whatever listens on its port.
"""

import hashlib
import importlib.util
import shutil
from pathlib import Path

from app.h2o_cluster.nodes import Seat
from app.settings import AppSettings
from pipelines.threads import thread_count

ENVIRONMENT = {"DO_NOT_TRACK": "1"}


def prepare_jvm(
    java: Path, settings: AppSettings, seat: Seat, login: tuple[str, str], folder: Path
) -> list[str | Path]:
    """Write the JVM's files and return its command. Only the notebooks saved in Flow outlast a JVM."""
    scratch, login_file, nodes = folder / "scratch", folder / "login.properties", folder / "nodes.txt"
    # What H2O spilled from memory holds genotypes, and a killed JVM leaves it behind.
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    user, password = login
    login_file.touch(mode=0o600)
    # MD5 is the only digest that H2O's login reads; our own passwords are at least 144 random bits.
    login_file.write_text(f"{user}: MD5:{hashlib.md5(password.encode(), usedforsecurity=False).hexdigest()}\n")
    nodes.write_text("".join(f"{member}\n" for member in (seat.own, *seat.peers)))
    memory, host = settings.h2o_memory, seat.own.host
    return [
        java,
        # Containers on one machine each see all of its memory.
        f"-Xmx{memory}" if memory else f"-XX:MaxRAMPercentage={50 / (1 + len(seat.peers)):.1f}",
        "-XX:+UseParallelGC",
        "-XX:+ExitOnOutOfMemoryError",
        "-XX:-UsePerfData",
        # H2O takes the sign of every weight at every step, and Java 17's intrinsic for that branches on it.
        *("-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockDiagnosticVMOptions", "-XX:-UseSignumIntrinsic"),
        f"-Djava.io.tmpdir={scratch}",
        "-Dsys.ai.h2o.telemetry.disabled=true",
        *("-jar", _jar()),
        *("-name", seat.cluster_name),
        # -ip alone leaves HTTP on every interface, and without a flatfile H2O multicasts.
        *("-ip", host, "-web_ip", host, "-port", str(seat.own.port), "-flatfile", nodes),
        *("-hash_login", "-login_conf", login_file),
        *("-nthreads", str(max(4, settings.threads or thread_count()))),
        *("-ice_root", scratch, "-flow_dir", folder / "flows", "-log_level", "WARN"),
    ]


def _jar() -> Path:
    """Found without importing h2o, which takes a second."""
    package = importlib.util.find_spec("h2o")
    if package is None or package.origin is None:
        raise FileNotFoundError("the h2o package is not installed")
    return Path(package.origin).parent / "backend" / "bin" / "h2o.jar"
