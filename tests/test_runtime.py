import time

import pytest

from pipelines.runtime import Runtime
from pipelines.threads import in_threads


def test_progress_of_parts_side_by_side_rises_to_one():
    seen = []

    def work(item, part):
        for fraction in (0.5, 0.25, 1):
            part.report(fraction, "working")
        return item * 2

    assert Runtime(lambda share, message: seen.append(share)).side_by_side(work, [1, 2, 3]) == [2, 4, 6]
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1)


def test_one_failure_stops_the_other_parts_and_is_the_error_raised(monkeypatch):
    monkeypatch.setattr("pipelines.threads._chosen_count", 2)

    def work(item, part):
        while item == "endless":
            part.report(0, "waiting")
            time.sleep(0.01)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        Runtime().side_by_side(work, ["endless", "failing"])


def test_threads_return_results_in_order():
    assert list(in_threads(lambda item: time.sleep(item % 3 / 1000) or item, range(40))) == list(range(40))
