"""One learner's frames and models on the cluster, all removed when it is done."""

import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pipelines.data.training import Labels
from pipelines.engines.h2o.connection import Connection
from pipelines.engines.h2o.keys import remove_keys, stop_and_remove, working_prefix
from pipelines.errors import EngineError
from pipelines.fitted.form import Values
from pipelines.runtime import Runtime
from pipelines.threads import thread_count

LABEL_COLUMN = "label"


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
            text = pa.BufferOutputStream()
            csv.write_csv(pa.table(columns, names=names), text, csv.WriteOptions(include_header=False))
            raw, key = self.new_key(), self.new_key()
            content = text.getvalue().to_pybytes()
            self.connection.send("POST /3/PostFile.bin", {"destination_frame": raw}, content=content)
            parse = {
                "source_frames": [raw],
                "destination_frame": key,
                "parse_type": "CSV",
                "separator": ord(","),
                "check_header": -1,
                "number_columns": len(names),
                "column_names": names,
                "column_types": types,
                "chunk_size": 1 << 22,
                "delete_on_done": True,
            }
            self.connection.wait_for(self.connection.call("POST /3/Parse", parse)["job"], lambda progress: None)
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

    def train(self, algorithm: str, parameters: Mapping[str, Any], runtime: Runtime, message: str) -> dict[str, Any]:
        """Build a model and return its `output`. One model trains per core at a time."""
        with _training_slots(thread_count()), runtime.timed("h2o_training"):
            runtime.report(0, message)
            started = self.connection.call(f"POST /3/ModelBuilders/{algorithm}", parameters)
            if errors := [note["message"] for note in started["messages"] if note["message_type"] == "ERRR"]:
                raise EngineError(f"H2O refused the model: {' '.join(errors)}")
            self.connection.wait_for(started["job"], lambda progress: runtime.report(progress, message))
        runtime.report(1, message)
        return self.connection.call(f"GET /3/Models/{parameters['model_id']}")["models"][0]["output"]

    def predict(self, model: str, frame: str, **options: Any) -> Values:
        key = self.new_key()
        self.connection.call(
            f"POST /3/Predictions/models/{model}/frames/{frame}", {"predictions_frame": key, **options}
        )
        values = self.download(key)
        self.remove(key)
        return values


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
