"""Shifts are threads here, with the real files between them; tests/app/test_workers.py has them as processes."""

import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pytest

from app.children.shifts import Shift
from app.home import Home, move_into_place
from app.stages.keeper import Keeper
from app.stages.parcels import Parcels
from pipelines.data.roles import Roles, assign_roles
from pipelines.formats.store import open_dataset, save_dataset
from pipelines.recipe import load_preset
from pipelines.runtime import Runtime
from pipelines.study import run_study

LONG_ENOUGH = 0.06


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setattr("pipelines.threads._chosen_count", 1)


@pytest.fixture(scope="module")
def stored(small_dataset, tmp_path_factory):
    save_dataset(small_dataset, folder := tmp_path_factory.mktemp("stored"))
    return folder


@pytest.fixture
def shift(tmp_path):
    """`with shift("a") as runtime`: a worker's part in the test's one job."""

    @contextmanager
    def begin(worker, dataset=None, idle_workers=0, **host):
        it = Shift.new(Home(tmp_path, worker), "job")
        it.begin()
        begin.of[worker] = it
        try:
            with Keeper(it, Runtime(job=f"on {worker}", **host), dataset, begin.log.append, idle_workers) as keeper:
                yield keeper.runtime
        finally:
            it.end()

    begin.of, begin.log = {}, []
    return begin


@pytest.fixture
def helper(shift):
    @contextmanager
    def helping(worker, dataset=None):
        def until_stopped():
            with suppress(CancelledError):
                while True:
                    runtime.keeper.help_until_idle()

        with ThreadPoolExecutor(1) as pool, shift(worker, dataset) as runtime:
            future = pool.submit(until_stopped)
            try:
                yield future
            finally:
                runtime.stop()

    return helping


def wait_for_file(path, part):
    """Work may be a copy, so it can share nothing with the test but files."""
    while not path.exists():
        part.report(0, "waiting")
        time.sleep(0.01)


def test_an_interrupted_job_redoes_only_its_unfinished_stages(shift):
    ran, progress = [], []

    def job(runtime, dies_at=None):
        def fold(number, part):
            def candidate(letter, inner):
                if (number, letter) == dies_at:
                    raise KeyboardInterrupt
                ran.append((number, letter))
                with inner.timed("learners"):
                    time.sleep(LONG_ENOUGH)
                return f"{number}{letter}"

            return part.stages("candidates", candidate, "ab")

        return runtime.stages("folds", fold, [1, 2, 3])

    with pytest.raises(KeyboardInterrupt), shift("a") as runtime:
        job(runtime, dies_at=(2, "b"))
    ran.clear()
    with shift("b", on_progress=lambda share, message: progress.append(share)) as runtime:
        assert job(runtime) == [["1a", "1b"], ["2a", "2b"], ["3a", "3b"]]
    assert ran == [(2, "b"), (3, "a"), (3, "b")]
    assert runtime.seconds["learners"] >= 6 * LONG_ENOUGH
    assert progress == sorted(progress) and progress[-1] >= 1 / 3


def test_a_job_resumed_after_being_asked_to_finish_keeps_what_it_had_begun(shift):
    def job(runtime, names):
        return runtime.side_by_side(lambda own, part: list(filter(part.may_begin, own)), names)

    with shift("a") as runtime:
        assert job(runtime, ["ab", "a"]) == [["a", "b"], ["a"]]
    with shift("b", asked_to_finish=lambda: True) as runtime:
        assert job(runtime, ["abc", "abc"]) == [["a", "b"], ["a"]]


def test_stages_of_one_name_are_never_mistaken_for_each_other(shift):
    def job(runtime):
        def twice(outer, part):
            return [part.stage("same", lambda _, n=n: time.sleep(LONG_ENOUGH) or (outer, n)) for n in (1, 2)]

        return [runtime.side_by_side(twice, letters) for letters in ("ab", "cd")]

    for worker in "ab":
        with shift(worker) as runtime:
            assert job(runtime) == job(Runtime())
    assert len(shift.log) == 8


@pytest.mark.parametrize("fault", ["other code", "truncated", "zeroed"])
def test_a_result_that_cannot_be_trusted_is_found_again(shift, tmp_path, monkeypatch, fault):
    with shift("a") as runtime:
        runtime.stage("only", lambda _: time.sleep(LONG_ENOUGH) or "old")
    (result,) = tmp_path.rglob("result")
    if fault == "other code":
        monkeypatch.setattr("app.stages.board.code_version", lambda: "newer")
    else:
        result.write_bytes(result.read_bytes()[:-9] if fault == "truncated" else bytes(result.stat().st_size))
    with shift("b") as runtime:
        assert runtime.stage("only", lambda _: "new") == "new"


def test_results_that_are_not_worth_storing_or_cannot_be_stored_are_still_returned(shift, tmp_path):
    with shift("a") as runtime:
        assert len(runtime.stage("huge", lambda _: time.sleep(LONG_ENOUGH) or np.zeros(1 << 30, np.uint8))) == 1 << 30
        assert list(runtime.stage("odd", lambda _: time.sleep(LONG_ENOUGH) or (n for n in [7]))) == [7]
    assert not list(tmp_path.rglob("result"))


def test_views_of_the_dataset_are_stored_by_reference(stored, tmp_path):
    ours, theirs = open_dataset(stored), open_dataset(stored)
    narrow = ours.cohort.take_columns(slice(5, 9))
    ids = narrow.features.texts("id")
    value = narrow.matrix, narrow.features, ours.cohort.matrix.stored[3:900:2, 1:], threading.RLock()
    Parcels(ours, {}).write(value, tmp_path / "parcel")
    assert (tmp_path / "parcel").stat().st_size < 8000 < (stored / "features.arrow").stat().st_size
    matrix, features, view, _ = Parcels(theirs, {}).read(tmp_path / "parcel")
    assert matrix.stored is theirs.cohort.matrix.stored and features.stored is theirs.cohort.features.stored
    assert features.texts("id") == ids
    assert np.shares_memory(view, matrix.stored) and np.array_equal(view, value[2]) and not view.flags.writeable


def test_a_helper_takes_folds_and_the_leader_takes_candidates_of_the_helpers_fold(shift, helper, tmp_path):
    def fold(number, part):
        def candidate(letter, inner):
            (tmp_path / f"{number}{letter}").touch()
            if (number, letter) == (2, "a"):
                wait_for_file(tmp_path / "2b", inner)
            inner.report(1, "done")
            return inner.job[-1], inner.flow_name

        if number == 1:
            wait_for_file(tmp_path / "2a", part)
        return replace(part, flow_name=f"fold {number}").stages("candidates", candidate, "ab" if number == 2 else "a")

    progress = []
    with shift("a", on_progress=lambda share, message: progress.append(share)) as runtime, helper("b"):
        assert runtime.stages("folds", fold, [1, 2]) == [[("a", "fold 1")], [("b", "fold 2"), ("a", "fold 2")]]
    assert progress == sorted(progress) and progress[-1] == pytest.approx(1)


@pytest.mark.parametrize("fate", ["lost", "fails"])
def test_the_leader_does_what_a_helper_drops(shift, helper, tmp_path, eventually, fate):
    def fold(number, part):
        if part.job == "on b":
            (tmp_path / "taken").touch()
            if fate == "fails":
                raise MemoryError
            wait_for_file(tmp_path / "never", part)
        wait_for_file(tmp_path / "taken", part)
        return part.job[-1]

    with ThreadPoolExecutor(1) as pool, shift("a") as runtime, helper("b") as helping:
        results = pool.submit(runtime.stages, "folds", fold, [1, 2])
        eventually((tmp_path / "taken").exists)
        if fate == "lost":
            shift.of["b"].end()
        assert results.result(120) == ["a", "a"]
        eventually(helping.done)


def test_an_attempt_whose_folder_was_taken_cannot_replace_a_published_result(tmp_path):
    for name in ("lost", "current"):
        (tmp_path / name / "artifacts").mkdir(parents=True)
        (tmp_path / name / "artifacts" / name).touch()
    move_into_place(tmp_path / "lost" / "artifacts", tmp_path / "place")
    Shift(tmp_path / "lost").end()
    for name in ("current", "current", "lost"):
        move_into_place(tmp_path / name / "artifacts", tmp_path / "place")
    assert [path.name for path in (tmp_path / "place").iterdir()] == ["current"]


def test_a_search_that_is_interrupted_and_helped_gives_the_undisturbed_result(shift, helper, stored):
    recipe = load_preset("auto").overridden({"routes": ["ridge", "elastic-net"]})

    def study(dataset, runtime):
        done = run_study(assign_roles(dataset, Roles(), multiclass=False), recipe, runtime, folds=2)
        risks = {name: [trial.test.risk.tolist() for trial in trials] for name, trials in done.trials.items()}
        return done.best, risks, done.fitted_rows.risk.tolist()

    def die_halfway(share, message):
        if share > 0.5:
            raise KeyboardInterrupt

    first, second, third = (open_dataset(stored) for _ in range(3))
    with pytest.raises(KeyboardInterrupt), shift("a", first, on_progress=die_halfway) as runtime:
        study(first, runtime)
    with shift("b", second) as runtime, helper("c", third) as helping:
        resumed = study(second, runtime)
    helping.result()
    assert "Got folds-1 from a" in shift.log and not [line for line in shift.log if "cannot" in line]
    assert resumed == study(first, Runtime())
