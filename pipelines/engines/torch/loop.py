"""The one training loop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pipelines.engines.torch.optimisers import Stepper
from pipelines.errors import EngineError
from pipelines.findings import Row
from pipelines.runtime import Runtime
from pipelines.threads import thread_count

_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def seeded_device(seed: int, runtime: Runtime) -> Iterator[torch.device]:
    """Build and train inside this. torch has one random state per process, so folds take turns."""
    with (
        _ONE_AT_A_TIME,
        runtime.timed("torch_training"),
        torch.random.fork_rng(range(min(1, torch.cuda.device_count()))),
    ):
        torch.set_num_threads(thread_count())
        # Decayed weights and moments reach subnormal sizes, at which a CPU is many times slower.
        torch.set_flush_denormal(True)
        torch.backends.cudnn.deterministic = True
        torch.manual_seed(seed)
        try:
            yield torch.device("cuda" if torch.cuda.is_available() else "cpu")
        except torch.OutOfMemoryError:
            raise EngineError("The GPU ran out of memory. Select fewer features or use smaller batches.") from None
        finally:
            torch.set_flush_denormal(False)


def as_tensor(values: NDArray[Any], device: torch.device) -> Tensor:
    """Floats become float32, and anything else int64."""
    return torch.from_numpy(np.array(values, np.float32 if values.dtype.kind == "f" else np.int64, order="C")).to(
        device
    )


def as_array(tensor: Tensor) -> NDArray[Any]:
    return tensor.detach().cpu().numpy().copy()


def train(
    module: nn.Module,
    optimisers: Sequence[Stepper],
    batch_loss: Callable[[Tensor], Tensor],
    runtime: Runtime,
    *,
    message: str,
    n_rows: int,
    batch_size: int,
    epochs: int,
    validate: Callable[[], tuple[Tensor, Row]] | None = None,
    patience: int = 0,
    curve: str | None = None,
) -> list[Row]:
    """Train `module` in place on shuffled batches of row numbers, and leave it in evaluation mode.

    After each epoch `validate` gives a loss and a row of the history; the module ends at its best epoch.
    A vector of losses means independent members along the first axis of every parameter: each one
    then stops, and keeps its best epoch, on its own. The history is shown live under the name `curve`, if given.
    """
    state = list(module.state_dict().values())
    best = _BestEpoch(state, patience)
    history: list[Row] = []
    # Equal batches: a last one of a row or two would break batch statistics.
    n_batches = max(1, round(n_rows / batch_size))
    for epoch in range(epochs):
        module.train()
        for index, rows in enumerate(torch.randperm(n_rows).to(state[0].device).tensor_split(n_batches)):
            runtime.report((epoch + index / n_batches) / epochs, message)
            loss = batch_loss(rows)
            loss.backward()
            for optimiser in optimisers:
                optimiser.step()
        if not loss.isfinite():
            if not history:
                raise EngineError("Training diverged. Lower the learning_rate.")
            break
        if validate is not None:
            module.eval()
            with torch.no_grad():
                losses, row = validate()
            history.append({"epoch": epoch + 1, **row})
            if curve:
                runtime.on_epoch(curve, history[-1])
            if best.is_final_after(losses):
                break
    best.restore()
    module.eval()
    runtime.report(1, message)
    return history


class _BestEpoch:
    """Keeps a copy of a module's tensors from the epoch with the lowest validation loss."""

    def __init__(self, state: list[Tensor], patience: int) -> None:
        self._state, self._patience = state, patience or torch.inf
        self._saved: list[Tensor] = []
        self._lowest = torch.tensor(torch.inf)
        self._epochs_since = torch.tensor(0)

    def is_final_after(self, losses: Tensor) -> bool:
        losses = losses.cpu()
        improved = (losses < self._lowest) & (self._epochs_since < self._patience)
        self._lowest = torch.where(improved, losses, self._lowest)
        self._epochs_since = torch.where(improved, 0, self._epochs_since + 1)
        if not self._saved:
            self._saved = [tensor.clone() for tensor in self._state]
        elif improved.any():
            members = ... if improved.all() else improved.to(self._state[0].device)
            for saved, tensor in zip(self._saved, self._state, strict=True):
                saved[members] = tensor[members]
        return bool((self._epochs_since >= self._patience).all())

    def restore(self) -> None:
        for saved, tensor in zip(self._saved, self._state, strict=False):
            tensor.copy_(saved)
