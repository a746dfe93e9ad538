"""What `python -m benchmarks` times. A new kind of job or recipe is a case at once, on the simulated cohort."""

from functools import partial
from pathlib import Path

from app.jobs.kinds import TASKS
from benchmarks import association, epistasis, qc, waiting
from benchmarks.case import Case
from benchmarks.inputs import Files
from benchmarks.measure import Measurement, in_sequence, measure, watch
from benchmarks.readers import reader_cases
from benchmarks.scoring import score_command
from benchmarks.ways import Job, command_line
from pipelines.archive import load_model
from pipelines.recipe import preset_names
from pipelines.threads import thread_count

_SMALL_MODEL, _LARGE_MODEL = 10_000, 200_000


def all_cases() -> list[Case]:
    special = _special_jobs()
    jobs = [
        case
        for kind in TASKS
        if kind != "train"
        for case in special.get(kind, [Case(kind, lambda files, kind=kind: Job(kind, {}, files.cohort))])
    ]
    recipes = [Case(f"train-{name}", partial(_training, name), _RECIPE_PEERS.get(name, {})) for name in preset_names()]
    first_runs = [
        Case(f"first-{case.name}", waits={"cli": partial(waiting.first_run, case.job)})
        for case in (*jobs, *recipes)
        if case.name in ("qc", "association", "epistasis", "predict", "train-linear")
    ]
    waits = [Case(name, waits={way: timer}) for name, (way, timer) in waiting.WAITS.items()]
    return [*jobs, *recipes, *reader_cases(), *waits, *first_runs]


def _special_jobs() -> dict[str, list[Case]]:
    def simulating(files: Files) -> Job:
        return Job("simulate", {"samples": files.size.samples, "variants": files.size.variants, "seed": files.seed})

    def on_linear(kind: str, files: Files, **request: object) -> Job:
        return Job(kind, {"recipe": "linear", "seed": files.seed, **request}, files.cohort)

    def scan(program: str, flags: str, files: Files, out: Path) -> Measurement:
        return association.plink(program, files.cohort, flags, folder=out)

    def boost(files: Files, out: Path) -> Measurement:
        return measure(epistasis.boost_command(files.pairs, thread_count(), out))

    scans = {name: partial(scan, *call) for name, call in association.PLAIN_SCANS.items()}
    pairs = {"order": 2, "budget": 1e9}
    return {
        "simulate": [Case("simulate", simulating)],
        "qc": [_checking("qc", "safe"), _checking("qc-anderson", "anderson")],
        "association": [Case("association", lambda files: Job("association", {}, files.cohort), scans)],
        "epistasis": [Case("epistasis", lambda files: Job("epistasis", pairs, files.pairs), {epistasis.BOOST: boost})],
        "predict": [_scoring("predict", _SMALL_MODEL), _scoring("predict-large-model", _LARGE_MODEL)],
        "audit": [Case("audit", partial(on_linear, "audit"))],
        "artefacts": [
            Case("artefacts", lambda files: on_linear("artefacts", files, window=files.size.variants // 100))
        ],
    }


def _checking(name: str, profile: str) -> Case:
    def job(files: Files) -> Job:
        return Job("qc", {"profile": profile}, files.cohort)

    def peer(files: Files, out: Path) -> Measurement:
        if not (out / "samples.tsv").exists():
            measure(command_line(job(files), out))
        plink = qc.Plink(files.cohort, out, thread_count())
        return in_sequence(qc.time_stages(plink, out, profile, files.size.samples, files.size.variants).values())

    return Case(name, job, {"PLINK, stage by stage": peer})


def _scoring(name: str, variants: int) -> Case:
    def peer(files: Files, out: Path) -> Measurement:
        return measure(score_command(load_model(files.model(variants)), files.unlabelled, out, thread_count()))

    return Case(
        name, lambda files: Job("predict", {}, files.unlabelled, model=files.model(variants)), {"plink2 --score": peer}
    )


def _training(recipe: str, files: Files) -> Job:
    request = {"recipe": recipe, "seed": files.seed}
    if recipe == "committee":
        return Job("train", request, files.expression("levels.tsv"), files.tissue_outcomes)
    return Job("train", request, files.pairs if recipe in ("dpeh", "mdr") else files.cohort)


def _plink_selection(files: Files, out: Path) -> Measurement:
    from benchmarks.plain_h2o import select_with_plink

    return watch(partial(select_with_plink, files.cohort, out))


# The peers of `auto` and `preterm` run for a time that they are given: see benchmarks.automl and benchmarks.preterm.
_RECIPE_PEERS = {"linear": {"plink2 QC and selection, no model": _plink_selection}}
