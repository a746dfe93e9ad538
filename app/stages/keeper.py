"""`Runtime.stages` in the service: load what is finished, claim and run what is free, and wait for the rest."""

import itertools
import json
import math
import pickle
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from app.children.shifts import Shift, shifts_in
from app.stages.board import Offer, Stage, new_offer, open_offers
from app.stages.parcels import Damaged, Parcels, TooLarge
from pipelines.data.dataset import Dataset
from pipelines.runtime import Runtime

T = TypeVar("T")
R = TypeVar("R")

_PAUSE_SECONDS = 0.05
_SHORTEST_STORED_SECONDS = 0.05
_SHORTEST_OFFERED_SECONDS = 0.5
"""To workers that have yet to join the job. Those that are there get stages after one pause."""
_BYTES_PER_SECOND = 30e6
"""What may be written for each second of work, so that storing never costs more than a small share of it."""
_HEAD_START_SECONDS = 3
"""For so long, a shift with threads to spare leaves the idle workers their share of the stages."""
_LINGER_SECONDS = 10


@dataclass(frozen=True)
class _Group:
    """One call of `stages`. This is what a helper gets."""

    runtime: Runtime
    work: Callable[[Any, Runtime], Any]
    items: Sequence[Any]
    parts: Sequence[Runtime]
    share: int


@dataclass(eq=False)
class _Waiting:
    group: _Group
    offer: Offer
    since: float
    pack_at_age: float = _PAUSE_SECONDS


class Keeper:
    """A context manager. Hand its `runtime` to the task."""

    def __init__(
        self, shift: Shift, runtime: Runtime, dataset: Dataset | None, log: Callable[[str], None], idle_workers: int
    ) -> None:
        self._shift, self._log, self._idle_workers = shift, log, idle_workers
        self.runtime = replace(runtime, keeper=self)
        self._parcels = Parcels(dataset, self.runtime.of_this_process())
        self._waiting: list[_Waiting] = []
        self._began = time.monotonic()
        self._numbers, self._posting, self._closing = itertools.count(), threading.Lock(), threading.Event()
        self._clerk = threading.Thread(target=self._keep_in_touch, name="stages", daemon=True)

    def __enter__(self) -> Self:
        self._clerk.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._clerk.join()

    def run(self, runtime: Runtime, name: str, work: Callable[[T, Runtime], R], items: Sequence[T]) -> list[R]:
        sharers = 1 if self._waiting else 1 + self._idle_workers
        group = _Group(runtime, work, items, runtime.parts(name, len(items)), math.ceil(len(items) / sharers))
        results: dict[int, R] = {}

        def is_worth_a_look(index: int) -> bool:
            return index not in results and not self._stage(group.parts[index]).is_claimed

        def settle(index: int) -> None:
            if outcome := self._load(group.parts[index]) or self._compute(group, index, for_others=False):
                results[index], seconds = outcome
                runtime.add_seconds(seconds)

        with self._offered(group):
            while len(results) < len(items):
                if any(map(is_worth_a_look, range(len(items)))):
                    self._go_through(group, is_worth_a_look, settle)
                elif not self._help_once(within=group):
                    runtime.advance({})
                    time.sleep(_PAUSE_SECONDS)
        return [results[index] for index in range(len(items))]

    def has_begun(self, path: tuple[str, ...], *, now: bool) -> bool:
        mark = Stage(self._shift.work, path).begun
        if now:
            mark.parent.mkdir(exist_ok=True)
            mark.touch()
        return mark.exists()

    def help_until_idle(self) -> None:
        needed_at = time.monotonic()
        while time.monotonic() < needed_at + _LINGER_SECONDS:
            if self._help_once() or open_offers(self._shift.work):
                needed_at = time.monotonic()
            self.runtime.advance({})
            time.sleep(_PAUSE_SECONDS)

    def _stage(self, part: Runtime) -> Stage:
        return Stage(self._shift.work, part.path)

    def _go_through(self, group: _Group, is_wanted: Callable[[int], bool], take: Callable[[int], object]) -> None:
        """Always as parts of the whole group, so that an item gets the same BLAS threads wherever it runs."""
        turns, free_for_all_at = threading.Semaphore(group.share), time.monotonic() + _HEAD_START_SECONDS

        def visit(index: int, _: Runtime) -> None:
            if not is_wanted(index):
                return
            has_turn = turns.acquire(timeout=max(0, free_for_all_at - time.monotonic()))
            try:
                if is_wanted(index):
                    take(index)
            finally:
                if has_turn:
                    turns.release()

        group.runtime.afresh().side_by_side(visit, range(len(group.items)))

    def _load(self, part: Runtime) -> tuple[Any, dict[str, float]] | None:
        stage = self._stage(part)
        try:
            maker, result, seconds = self._parcels.read(stage.result)
        except FileNotFoundError:
            return None
        except Damaged:
            stage.result.unlink(missing_ok=True)
            return None
        self._log(f"Got {_title(stage)} from {maker}")
        part.report(1, "")
        return result, seconds

    def _compute(self, group: _Group, index: int, *, for_others: bool) -> tuple[Any, dict[str, float]] | None:
        """None if another shift has it."""
        part = group.parts[index].afresh()
        stage = self._stage(part)
        part.advance({})
        if not self._shift.lease.exists():
            raise CancelledError
        if not stage.claim(self._shift):
            return None
        try:
            if stage.result.exists():
                return None
            started = time.monotonic()
            result = group.work(group.items[index], part)
            spent, stored = time.monotonic() - started, (self._shift.worker, result, part.seconds)
            if for_others:
                self._parcels.write(stored, draft := self._draft())
                stage.keep(draft)
            elif spent >= _SHORTEST_STORED_SECONDS and (packed := self._pack(stored, spent)):
                stage.keep(packed)
            else:
                stage.mark_unstored()
            return result, part.seconds
        finally:
            stage.release()

    def _draft(self) -> Path:
        return self._shift.folder / f"{secrets.token_hex(8)}.draft"

    def _pack(self, value: object, seconds_of_work: float) -> Path | None:
        """Storing is only ever a saving, so a value that is too large, or changes as it is read, just stays here."""
        try:
            self._parcels.write(value, draft := self._draft(), _BYTES_PER_SECOND * seconds_of_work)
        except (TooLarge, RuntimeError):
            return None
        except (TypeError, AttributeError, pickle.PicklingError) as error:
            self._log(f"A stage cannot be stored: {error}")
            return None
        return draft

    def _help_once(self, within: _Group | None = None) -> bool:
        """Work through one offer. A shift that is waiting takes only from inside the stages that it waits for."""
        for offer in open_offers(self._shift.work):
            outer = offer.stages[0].path[:-1]
            if within and not any(outer[: len(part.path)] == part.path for part in within.parts):
                continue
            try:
                group = self._parcels.read(offer.parcel)
            except (FileNotFoundError, Damaged):
                continue
            self._take_from(offer, group)
            return True
        return False

    def _take_from(self, offer: Offer, group: _Group) -> None:
        self._go_through(
            group,
            lambda index: offer.stages[index].needs_a_taker and offer.notice.exists(),
            lambda index: self._compute(group, index, for_others=True),
        )

    @contextmanager
    def _offered(self, group: _Group) -> Iterator[None]:
        if len(group.items) < 2:
            yield
            return
        offer = new_offer(self._shift, next(self._numbers), tuple(map(self._stage, group.parts)))
        # A job that has already taken a while will not be done with its folds before a helper arrives.
        self._waiting.append(waiting := _Waiting(group, offer, time.monotonic() if group.runtime.path else self._began))
        try:
            yield
        finally:
            with self._posting:
                self._waiting.remove(waiting)
                offer.withdraw()

    def _keep_in_touch(self) -> None:
        while not self._closing.wait(_PAUSE_SECONDS):
            if not self._shift.lease.exists():
                self.runtime.stop()
            others = [shift for shift in shifts_in(self._shift.work) if shift != self._shift]
            # The work itself reports a full disk.
            with suppress(OSError, CancelledError):
                for waiting in list(self._waiting):
                    self._advertise(waiting, has_helpers=bool(others))
                if others:
                    self._exchange_progress(others)

    def _advertise(self, waiting: _Waiting, *, has_helpers: bool) -> None:
        offer, age = waiting.offer, time.monotonic() - waiting.since
        if age < (waiting.pack_at_age if has_helpers else _SHORTEST_OFFERED_SECONDS) or not offer.is_open:
            return
        parcel = self._pack(waiting.group, age) if has_helpers else None
        if has_helpers:
            waiting.pack_at_age = math.inf if parcel else 2 * age
        with self._posting:
            if waiting in self._waiting and not offer.notice.exists():
                offer.post()
            if parcel:
                parcel.rename(offer.parcel)
            if waiting not in self._waiting:
                offer.withdraw()

    def _exchange_progress(self, others: Sequence[Shift]) -> None:
        (draft := self._draft()).write_text(json.dumps(list(self.runtime.reached().items())))
        draft.rename(self._shift.progress)
        for other in others:
            with suppress(FileNotFoundError, ValueError):
                self.runtime.advance(dict(json.loads(other.progress.read_text())))


def _title(stage: Stage) -> str:
    return "/".join(name.partition(".")[0] for name in stage.path)
