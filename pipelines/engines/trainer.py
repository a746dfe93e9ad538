"""What learners ask of an engine that trains dense networks. Inputs are already imputed and scaled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from pipelines.data.training import Training
from pipelines.engines.network_settings import AutoencoderSettings, ClassifierSettings, Engine
from pipelines.findings import Row
from pipelines.fitted.form import Values
from pipelines.fitted.network import Layer, Network
from pipelines.runtime import Runtime


class Trainer(Protocol):
    def classifier(
        self,
        training: Training,
        inputs: tuple[Values, Values],
        settings: ClassifierSettings,
        runtime: Runtime,
        *,
        name: str,
        stack: Sequence[Layer] = (),
        stack_dropout: float = 0.0,
    ) -> tuple[Network, list[Row]]:
        """`settings.hidden` starts at random on top of `stack`. Returns the best epoch, and the history.

        `inputs` are those of the training and of the validation rows.
        """

    def autoencoder(
        self,
        inputs: Values,
        start: tuple[Layer, Layer],
        settings: AutoencoderSettings,
        runtime: Runtime,
        *,
        seed: int,
    ) -> tuple[Layer, float]:
        """Train on from an encoder and a linear decoder. Returns the encoder and its mean squared error on `inputs`."""


@contextmanager
def open_trainer(engine: Engine, runtime: Runtime) -> Iterator[Trainer]:
    if engine == "torch":
        from pipelines.engines.torch.dense import TorchTrainer

        yield TorchTrainer()
        return
    from pipelines.engines.h2o.networks import H2OTrainer
    from pipelines.engines.h2o.workspace import open_workspace

    with open_workspace(runtime) as workspace:
        yield H2OTrainer(workspace)
