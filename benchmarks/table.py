"""The results of `python -m benchmarks` as Markdown, with the machine that gave them."""

import os
import platform
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from benchmarks.ways import WAYS
from pipelines.threads import thread_count

Result = Mapping[str, Any]

_HEADLINE_WAYS = ("cli", "python", "rest")
_METHOD = (
    "Wall time and peak memory, less mapped files. The command line and Python are whole processes with their output "
    "written. REST is a running service, from the request to the downloaded files, without the upload; its memory "
    "includes the idle H2O. A `read-` case stores the dataset (Python) or uploads it (REST); on the command line it "
    "also runs `assoc`, or `linear` for expression. A `first-` case compiles its kernels. Runs of under 4 s are "
    "the median of three. The speed-up is that of the command line, or for a reader that of Python."
)


def describe_machine() -> dict[str, str]:
    def first_line(*command: str) -> str:
        run = subprocess.run(["env", *command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return f"no {command[0]}" if run.returncode else run.stdout.splitlines()[0]

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory, load = psutil.virtual_memory().total / 1e9, os.getloadavg()[0]
    libraries = [f"{name} {version(name)}" for name in ("genorisk", "numpy", "numba", "pandas", "pyarrow", "h2o")]
    return {
        "Hardware": f"{thread_count()} cores of {model[1] if model else platform.machine()}, {memory:.0f} GB",
        "Load at the start": f"{load:.1f}",
        "Versions": ", ".join([f"Python {platform.python_version()}", *libraries]),
        "Peers": "; ".join(first_line(program, "--version") for program in ("plink1.9", "plink2")),
    }


def markdown(lines: Iterable[Result]) -> str:
    """`lines` are those of saved files: results, of which a later one replaces an earlier, and descriptions of runs."""
    cases: dict[tuple[str, str], dict[str, Result]] = defaultdict(dict)
    about: dict[str, None] = {}
    for line in lines:
        if "about" in line:
            about |= dict.fromkeys(f"- {name}: {text}" for name, text in line["about"].items())
        else:
            cases[line["size"], line["case"]][line["way"]] = line
    rows, ahead, unfinished = defaultdict(list), [], []
    for (size, case), results in cases.items():
        peers = [it for it in results.values() if it["peer"] and it["status"] != "failed"]
        peer = min(peers, key=lambda it: it["seconds"], default=None)
        # A reader's command does more than its peer.
        ours = [results[way] for way in WAYS if way in results and not (case.startswith("read-") and way == "cli")]
        headline = min(ours, key=lambda it: _HEADLINE_WAYS.index(it["way"]), default=None)
        stages = (headline or {}).get("stages", {})
        report = stages.get("report", stages.get("outputs"))
        rows[size].append(
            [
                case,
                *(_cell(results.get(way)) for way in WAYS),
                "" if report is None else _seconds(report),
                f"{peer['way']}: {_cell(peer)}" if peer else "",
                _speed_up(peer, headline),
            ]
        )
        if peer and peer["status"] == "ok":
            behind = [it for it in ours if it["status"] != "failed" and it["seconds"] > peer["seconds"]]
            if behind:
                ways = "; ".join(f"{it['way']} {_time(it)} ({_speed_up(peer, it)})" for it in behind)
                ahead.append([case, size, f"{peer['way']}: {_time(peer)}", ways])
        unfinished += [[case, size, it["way"], _cause(it)] for it in results.values() if it["status"] != "ok"]
    header = ["Case", "REST", "Command line", "Python", "Of which report", "Fastest peer", "Speed-up"]
    parts = ["\n".join(about), _METHOD, *(_table(f"Size {size}", header, its) for size, its in rows.items())]
    parts.append(_table("Where a peer is ahead", ["Case", "Size", "Peer", "genorisk"], ahead))
    parts.append(_table("Not finished", ["Case", "Size", "Way", "Cause"], unfinished))
    return "\n\n".join(parts)


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)] if rows else ["None."]
    return "\n".join([f"### {title}", "", *lines])


def _seconds(value: float) -> str:
    return f"{value:.0f} s" if value >= 100 else f"{value:.3g} s"


def _time(result: Result) -> str:
    if result["status"] == "failed":
        return "FAILED"
    return ("over " if result["status"] == "timed out" else "") + _seconds(result["seconds"])


def _cell(result: Result | None) -> str:
    if result is None:
        return ""
    return _time(result) + (f", {result['megabytes']:,.0f} MB" if result.get("megabytes") else "")


def _speed_up(peer: Result | None, ours: Result | None) -> str:
    if not (peer and ours):
        return ""
    bounds = {("ok", "ok"): "", ("timed out", "ok"): "over ", ("ok", "timed out"): "under "}
    bound = bounds.get((peer["status"], ours["status"]))
    return "" if bound is None else f"{bound}{peer['seconds'] / ours['seconds']:.3g}x"


def _cause(result: Result) -> str:
    if result["status"] == "timed out":
        return f"stopped at the limit of {_seconds(result['seconds'])}"
    return result["error"].strip().splitlines()[-1][:200].replace("|", "\\|")
