"""A network's weights, from the binary model.

H2O's other ways out are text, and `export_weights_and_biases` also rewrites every weight as a frame at every epoch.
The layout is that of the one version that we accept: all weight matrices and then all biases, each as a counted list.
"""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from pipelines.errors import EngineError
from pipelines.fitted.form import Values

_SHORT, _LONG = 0xFF, 0xFE
"""A number is one byte that is one too high, or one of these and then two or four bytes."""


def read_weights(model: bytes, sizes: Sequence[int]) -> list[tuple[Values, Values]]:
    """Each layer's (outputs, inputs) weights and its biases. `sizes` counts the inputs and each layer's units."""
    # The first matrix is found by its shape, which follows its values. The optimiser's matrices come later.
    shape, length = struct.pack("<ii", *sizes[:2]), 4 * sizes[0] * sizes[1]
    end = length
    while (end := model.find(shape, end + 1)) >= 0:
        with suppress(ValueError, struct.error):
            return _read_from(_Reader(model, end - length - len(_encoded(sizes[0] * sizes[1]))), sizes)
    raise EngineError("H2O's binary model does not hold the network's weights where they were expected.")


def _encoded(number: int) -> bytes:
    if number < _LONG - 1:
        return bytes([number + 1])
    return struct.pack("<Bh", _SHORT, number) if number < 1 << 15 else struct.pack("<Bi", _LONG, number)


class _Reader:
    def __init__(self, content: bytes, at: int) -> None:
        self._content, self._at = content, at

    def expect(self, content: bytes) -> None:
        if not self._content.startswith(content, self._at):
            raise ValueError("another part of the model")
        self._at += len(content)

    def skip_type(self) -> None:
        self._at += {_SHORT: 3, _LONG: 5}.get(struct.unpack_from("B", self._content, self._at)[0], 1)

    def array(self, dtype: str, count: int) -> Values:
        self.expect(_encoded(count))
        values = np.frombuffer(self._content, dtype, count, self._at).copy()
        self._at += values.nbytes
        return values


def _read_from(reader: _Reader, sizes: Sequence[int]) -> list[tuple[Values, Values]]:
    weights, biases = [], []
    for depth, (n_inputs, n_outputs) in enumerate(pairwise(sizes)):
        if depth:
            reader.skip_type()
        weights.append(reader.array("<f4", n_outputs * n_inputs).reshape(n_outputs, n_inputs))
        reader.expect(struct.pack("<ii", n_inputs, n_outputs))
    # A list starts with three counts: empty places, items, and empty places again.
    reader.expect(_encoded(0) + _encoded(len(weights)) + _encoded(0))
    for n_outputs in sizes[1:]:
        reader.skip_type()
        biases.append(reader.array("<f8", n_outputs))
    return list(zip(weights, biases, strict=True))
