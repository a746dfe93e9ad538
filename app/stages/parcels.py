"""Storing a stage's work or result. What every shift has of its own, the mapped dataset above all, goes by name.

These are pickles. They are read only from the job's private folder, by the same code that wrote them.
"""

import io
import math
import pickle
import threading
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO

import cloudpickle
import numpy as np

from pipelines.data.dataset import Dataset
from pipelines.data.features import Features

_CHECKSUM_BYTES = 4
_LOCKS: dict[type, Any] = {type(make()): make for make in (threading.Lock, threading.RLock)}


class TooLarge(Exception):
    pass


class Damaged(Exception):
    """A power cut came before the file reached the disk."""


class Parcels:
    def __init__(self, dataset: Dataset | None, own: Mapping[str, object]) -> None:
        self._named = {name: value for name, value in own.items() if value is not None}
        self._matrix = dataset.cohort.matrix.stored if dataset else np.empty(0)
        if dataset:
            features = dataset.cohort.features
            self._named |= {"matrix": self._matrix, "features": features.stored, "derived": features._shared}
        self._names = {id(value): name for name, value in self._named.items()}

    def write(self, value: object, path: Path, most_bytes: float = math.inf) -> None:
        try:
            with path.open("wb") as file:
                summed = _Summed(file, most_bytes)
                _Pickler(summed, self._reference_to).dump(value)
                file.write(summed.checksum.to_bytes(_CHECKSUM_BYTES))
        except BaseException:
            path.unlink(missing_ok=True)
            raise

    def read(self, path: Path) -> Any:
        data = path.read_bytes()
        checksum = zlib.crc32(memoryview(data)[:-_CHECKSUM_BYTES], 1)
        if checksum.to_bytes(_CHECKSUM_BYTES) != data[-_CHECKSUM_BYTES:]:
            raise Damaged
        return _Unpickler(data, self._resolve).load()

    def _reference_to(self, value: object) -> object:
        if name := self._names.get(id(value)):
            return name.encode()
        if isinstance(value, np.ndarray) and np.may_share_memory(value, self._matrix):
            return value.shape, value.dtype.str, value.ctypes.data - self._matrix.ctypes.data, value.strides
        return None

    def _resolve(self, reference: Any) -> object:
        if isinstance(reference, bytes):
            return self._named[reference.decode()]
        shape, dtype, offset, strides = reference
        return np.ndarray(shape, dtype, self._matrix.data, offset, strides)


class _Summed:
    def __init__(self, file: BinaryIO, most_bytes: float) -> None:
        # From 1, or a file of four zeros would pass.
        self._file, self._room, self.checksum = file, most_bytes, 1

    def write(self, data: bytes | pickle.PickleBuffer) -> None:
        raw = pickle.PickleBuffer(data).raw()
        self._room -= raw.nbytes
        if self._room < 0:
            raise TooLarge
        self.checksum = zlib.crc32(raw, self.checksum)
        self._file.write(raw)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: _Summed, refer: Callable[[object], object]) -> None:
        self._refer = refer
        super().__init__(file, protocol=5)

    def persistent_id(self, value: object) -> object:
        return self._refer(value)

    def reducer_override(self, value: object) -> Any:
        if type(value) is Features:
            # Without what it has cached, which at two million variants is most of its size.
            return Features, tuple(getattr(value, field.name) for field in fields(value))
        if type(value) in _LOCKS:
            # It guards a cache of the object that holds it, and the copy has its own.
            return _LOCKS[type(value)], ()
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, resolve: Callable[[object], object]) -> None:
        self._resolve = resolve
        super().__init__(io.BytesIO(data))

    def persistent_load(self, reference: object) -> object:
        return self._resolve(reference)
