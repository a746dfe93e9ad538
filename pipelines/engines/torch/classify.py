"""Training any module that gives a logit per class."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.engines.torch.loop import train
from pipelines.engines.torch.optimisers import Stepper
from pipelines.findings import Row
from pipelines.runtime import Runtime

_TRAINING_ROWS_SCORED = 300


def train_on_labels(
    module: nn.Module,
    optimisers: Sequence[Stepper],
    training: tuple[Tensor, Tensor],
    validation: tuple[Tensor, Tensor],
    runtime: Runtime,
    *,
    name: str,
    batch_size: int,
    epochs: int,
    patience: int,
    stop_on_errors: bool = False,
    penalty: Callable[[], Tensor] | None = None,
    charted: bool = True,
) -> list[Row]:
    """Minimise cross-entropy on (inputs, labels); returns the history, which is blank unless `charted`."""
    inputs, labels = training
    sample = torch.randperm(len(labels))[:_TRAINING_ROWS_SCORED].to(labels.device)

    def batch_loss(rows: Tensor) -> Tensor:
        loss = functional.cross_entropy(module(inputs[rows]), labels[rows])
        return loss if penalty is None else loss + penalty()

    def logits_of(values: Tensor) -> Tensor:
        return torch.cat([module(batch) for batch in values.split(max(batch_size, 256))])

    def validate() -> tuple[Tensor, Row]:
        logits, truth = logits_of(validation[0]), validation[1]
        row = {}
        if charted:
            row = _point("training", logits_of(inputs[sample]), labels[sample]) | _point("validation", logits, truth)
        errors = logits.argmax(dim=1) != truth
        return errors.float().mean() if stop_on_errors else functional.cross_entropy(logits, truth), row

    return train(
        module,
        optimisers,
        batch_loss,
        runtime,
        message=f"Training {name}",
        n_rows=len(labels),
        batch_size=batch_size,
        epochs=epochs,
        validate=validate,
        patience=patience,
        curve=name if charted else None,
    )


def _point(rows: str, logits: Tensor, labels: Tensor) -> dict[str, float]:
    point = {f"{rows}_logloss": functional.cross_entropy(logits, labels).item()}
    if logits.shape[1] == 2:
        point[f"{rows}_auc"] = _rank_auc(logits[:, 1] - logits[:, 0], labels == 1)
    return point


def _rank_auc(scores: Tensor, is_case: Tensor) -> float:
    """For learning curves only, on the device; reported metrics come from `pipelines.evaluation`."""
    controls, cases = scores[~is_case].sort().values, scores[is_case]
    wins = torch.searchsorted(controls, cases) + torch.searchsorted(controls, cases, right=True)
    return (wins.sum() / (2 * len(controls) * len(cases))).item()
