"""One learner's frames and models on the cluster, all removed when it is done."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from pipelines.data.training import Labels
from pipelines.engines.h2o.connection import Connection, Refused
from pipelines.engines.h2o.keys import LABEL_COLUMN, remove_keys, stop_and_remove, stop_jobs, working_prefix
from pipelines.errors import EngineError
from pipelines.fitted.form import Values
from pipelines.runtime import Runtime
from pipelines.threads import thread_count

_WATCH_SECONDS = 2
_AGREEMENT = 1e-4
"""H2O sums in single precision."""
_PLAIN_PARQUET = {"compression": "none", "use_dictionary": False, "write_statistics": False, "store_schema": False}


def input_names(count: int) -> list[str]:
    """Users' names never reach H2O, whose parser garbles some."""
    return [f"x{index + 1}" for index in range(count)]


def class_names(count: int) -> list[str]:
    """They sort in class order, and H2O takes the last as the positive one."""
    return [f"class{index:0{len(str(count - 1))}}" for index in range(count)]


@cache
def _training_slots(count: int) -> threading.Semaphore:
    return threading.Semaphore(count)


@dataclass(frozen=True)
class Workspace:
    connection: Connection
    prefix: str
    runtime: Runtime
    keys: set[str] = field(default_factory=set)

    def new_key(self) -> str:
        key = self.prefix + secrets.token_hex(6)
        self.keys.add(key)
        return key

    def upload(self, values: Values, labels: Labels | None = None, n_classes: int = 0) -> str:
        """Make a frame of numeric columns, and of a factor if there are `labels`; returns its key."""
        with self.runtime.timed("h2o_transfer"):
            columns = [pa.array(column) for column in np.ascontiguousarray(values.T, np.float32)]
            names, types = input_names(len(columns)), ["Numeric"] * len(columns)
            if labels is not None:
                columns.append(pa.array(class_names(n_classes)).take(labels))
                names, types = [*names, LABEL_COLUMN], [*types, "Enum"]
            # Unlike text, Parquet gives H2O exactly these values, so that its trees cut between the same ones.
            file = pa.BufferOutputStream()
            parquet.write_table(pa.table(columns, names=names), file, **_PLAIN_PARQUET)
            raw, key = self.new_key(), self.new_key()
            content = file.getvalue().to_pybytes()
            self.connection.send("POST /3/PostFile.bin", {"destination_frame": raw}, content=content)
            parse = {
                "source_frames": [raw],
                "destination_frame": key,
                "parse_type": "PARQUET",
                "number_columns": len(names),
                "column_names": names,
                "column_types": types,
                "chunk_size": 1 << 22,
                "delete_on_done": True,
            }
            deque(self.connection.follow(self.connection.call("POST /3/Parse", parse)["job"]), 0)
            self.keys.discard(raw)
        return key

    def download(self, key: str) -> Values:
        """A frame's numeric columns."""
        with self.runtime.timed("h2o_transfer"):
            content = self.connection.send("GET /3/DownloadDataset.bin", {"frame_id": key}).content
            # Blocks hold whole rows, and each costs time per column.
            table = csv.read_csv(pa.py_buffer(content), csv.ReadOptions(block_size=1 << 26))
            return np.column_stack([column.to_numpy() for column in table.columns if column.type != pa.string()])

    def remove(self, *keys: str) -> None:
        remove_keys(self.connection, keys)
        self.keys.difference_update(keys)

    @contextmanager
    def unless_finished(self, prefix: str) -> Iterator[None]:
        """If the block fails, stop and remove whatever has a key that starts with `prefix`."""
        try:
            yield
        except BaseException:
            with suppress(EngineError):  # a lost cluster has lost the keys too, and its error is on its way up
                stop_and_remove(self.connection, lambda key: key.startswith(prefix))
            raise

    def stop(self) -> None:
        """Cancel what is being trained, and wait for it to end."""
        stop_jobs(self.connection, lambda key: key.startswith(self.prefix))

    @contextmanager
    def training(self, runtime: Runtime, message: str) -> Iterator[None]:
        """Waits for its turn: one model trains per core at a time."""
        with _training_slots(thread_count()), runtime.timed("h2o_training"):
            runtime.report(0, message)
            yield

    def train(
        self,
        algorithm: str,
        parameters: Mapping[str, Any],
        runtime: Runtime,
        message: str,
        watch: Callable[[Mapping[str, Any]], None] | None = None,
    ) -> dict[str, Any]:
        """Build a model and return its `output`, which `watch` is also given now and then while it trains."""
        with self.training(runtime, message):
            started = self.connection.call(f"POST /3/ModelBuilders/{algorithm}", parameters)
            if errors := [note["message"] for note in started["messages"] if note["message_type"] == "ERRR"]:
                raise EngineError(f"H2O refused the model: {' '.join(errors)}")
            watched = time.monotonic()
            for progress in self.connection.follow(started["job"]):
                runtime.report(progress, message)
                if watch and time.monotonic() - watched > _WATCH_SECONDS:
                    with suppress(Refused):  # the model is not there until it has been set up
                        watch(self._output(parameters["model_id"]))
                    watched = time.monotonic()
        runtime.report(1, message)
        return self._output(parameters["model_id"])

    def _output(self, model: str) -> dict[str, Any]:
        return self.connection.call(f"GET /3/Models/{model}")["models"][0]["output"]

    def predict(self, model: str, frame: str, **options: Any) -> Values:
        key = self.new_key()
        self.connection.call(
            f"POST /3/Predictions/models/{model}/frames/{frame}", {"predictions_frame": key, **options}
        )
        values = self.download(key)
        self.remove(key)
        return values

    def check(self, model: str, frame: str, probabilities: Values) -> None:
        """Raise unless H2O predicts these too."""
        gap = np.abs(probabilities - self.predict(model, frame)).max()
        if not gap < _AGREEMENT:
            raise EngineError(f"The copy of H2O's model {model} misses H2O's own predictions by {gap:.2g}.")


@contextmanager
def open_workspace(runtime: Runtime) -> Iterator[Workspace]:
    if runtime.h2o is None:
        raise EngineError("This needs an H2O cluster: pass Runtime(h2o=...), see docs/python.md.")
    with runtime.timed("h2o_start"):
        address = runtime.h2o()
    with Connection(address) as connection:
        connection.check_cluster()
        workspace = Workspace(connection, f"{working_prefix(runtime.job)}{secrets.token_hex(4)}_", runtime)
        with workspace.unless_finished(workspace.prefix):
            yield workspace
        workspace.remove(*workspace.keys)
