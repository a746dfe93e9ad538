"""Committees of small networks, trained side by side."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pipelines.data.training import Labels
from pipelines.engines.committee_settings import CommitteeSettings
from pipelines.engines.torch.loop import as_array, as_tensor, seeded_device, train
from pipelines.engines.torch.optimisers import Rprop
from pipelines.errors import EngineError
from pipelines.findings import Row
from pipelines.fitted.committee import Vote
from pipelines.fitted.form import Values
from pipelines.runtime import Runtime
from pipelines.threads import blocks

_ACTIVATIONS_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 22}
"""A batch trains until its last member stops, and on a CPU a small one also stays in the cache."""
_ACTIVATIONS_WORTH_THREADS = 1 << 20
_ROWS_CHECKED = 8


class Members(nn.Module):
    """One row of `weights` per network. Each set of inputs has an equal run of the rows."""

    def __init__(self, count: int, n_inputs: int, hidden: int, prevalence: Tensor) -> None:
        super().__init__()
        classes = len(prevalence)
        self._shapes = (hidden, n_inputs), (hidden, 1), (classes, hidden), (classes, 1)
        # Small output weights: a network that stops at once votes for the prevalence, not for noise.
        start = [
            0.3 * torch.randn(count, hidden * n_inputs),
            0.3 * torch.randn(count, hidden),
            0.1 * torch.randn(count, classes * hidden),
            prevalence.cpu().expand(count, -1),
        ]
        self.weights = nn.Parameter(torch.cat(start, dim=1))

    def layers(self) -> list[Tensor]:
        parts = self.weights.split([rows * columns for rows, columns in self._shapes], dim=1)
        return [part.unflatten(1, shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def forward(self, inputs: Tensor) -> Tensor:
        """From (sets, inputs, rows) to (members, classes, rows)."""
        sets, n_inputs, n_rows = inputs.shape
        hidden_weights, hidden_biases, weights, biases = self.layers()
        sums = torch.baddbmm(hidden_biases.reshape(sets, -1, 1), hidden_weights.reshape(sets, -1, n_inputs), inputs)
        return torch.baddbmm(biases.contiguous(), weights.contiguous(), sums.tanh_().view(len(weights), -1, n_rows))


def train_committees(
    input_sets: Sequence[Values],
    labels: Labels,
    n_classes: int,
    folds: NDArray[np.int8],
    settings: CommitteeSettings,
    runtime: Runtime,
    *,
    seed: int,
) -> list[Vote]:
    """A committee for each (rows, inputs) set, with a member for every fold in every row of `folds`."""
    widths = [values.shape[1] for values in input_sets]
    padded = np.stack([np.pad(values.T, ((0, max(widths) - values.shape[1]), (0, 0))) for values in input_sets])
    repeat, fold = np.divmod(np.arange(len(folds) * (int(folds.max()) + 1)), int(folds.max()) + 1)
    activations = len(widths) * len(labels) * settings.hidden
    with seeded_device(seed, runtime) as device:
        if activations * len(fold) < _ACTIVATIONS_WORTH_THREADS:
            # Each operation takes microseconds, and on a busy machine threads would mostly wait for each other.
            torch.set_num_threads(1)
        inputs, targets = as_tensor(padded, device), as_tensor(np.eye(n_classes)[:, labels], device)
        members = Members(len(widths) * len(fold), max(widths), settings.hidden, targets.mean(dim=1))
        # Drawn together, so that the size of a batch plays no part.
        starts = members.weights.detach().unflatten(0, (len(widths), -1))
        batches = blocks(len(fold), _ACTIVATIONS_AT_ONCE[device.type] // activations + 1)
        trained, sums = [], torch.zeros((), device=device)
        for index, batch in enumerate(batches):
            held_out = as_tensor((folds[repeat[batch]] == fold[batch, None]).astype(np.float32), device)
            part = runtime.part(index / len(batches), (index + 1) / len(batches))
            members.weights = nn.Parameter(starts[:, batch].flatten(0, 1).to(device))
            _train(members, inputs, targets, held_out.repeat(len(widths), 1), settings, part)
            trained.append([as_array(layer.unflatten(0, (len(widths), -1))) for layer in members.layers()])
            sums = sums + members(inputs[:, :, :_ROWS_CHECKED]).detach().unflatten(0, (len(widths), -1)).sum(dim=1)
    hidden_weights, hidden_biases, weights, biases = (np.hstack(parts) for parts in zip(*trained, strict=True))
    votes = [
        Vote.of(hidden_weights[at, :, :, :width], hidden_biases[at, :, :, 0], weights[at], biases[at, :, :, 0])
        for at, width in enumerate(widths)
    ]
    for vote, values, expected in zip(votes, input_sets, as_array(sums) / len(fold), strict=True):
        if not np.allclose(vote.apply(values[:_ROWS_CHECKED]), expected.T, atol=1e-3):
            raise EngineError("The stored committee does not reproduce the votes of the trained networks.")
    return votes


def _train(
    members: Members, inputs: Tensor, targets: Tensor, held_out: Tensor, settings: CommitteeSettings, runtime: Runtime
) -> None:
    """Minimise each member's squared error on the rows that it does not hold out."""
    learning = 1 - held_out

    def squared_errors() -> Tensor:
        differences = members(inputs) - targets
        return (differences * differences).sum(dim=1)

    errors = squared_errors()

    def validate() -> tuple[Tensor, Row]:
        # Every epoch is one step on all rows, so this pass also serves the next step.
        nonlocal errors
        with torch.enable_grad():
            errors = squared_errors()
        return (errors * held_out).sum(dim=1), {}

    train(
        members,
        [Rprop(members.weights)],
        lambda rows: (errors * learning).sum(),
        runtime,
        message=f"Training {len(held_out):,} networks",
        n_rows=targets.shape[1],
        batch_size=targets.shape[1],
        epochs=settings.epochs,
        validate=validate,
        patience=settings.patience,
    )
