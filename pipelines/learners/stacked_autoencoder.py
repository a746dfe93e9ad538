"""Greedy layer-wise sparse autoencoders, with a fine-tuned classifier at each depth (Fergus et al. 2018)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from pipelines.data.training import Training
from pipelines.engines.network_settings import AutoencoderSettings, ClassifierSettings, Dropout, Engine, Rate, Width
from pipelines.engines.trainer import Trainer, open_trainer
from pipelines.findings import Finding, Row
from pipelines.fitted.form import Values
from pipelines.fitted.network import Layer
from pipelines.fitted.scaling import Scaling
from pipelines.learners.classifier import Classifier
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime
from pipelines.schema import OneOrMore
from pipelines.stats.autoencoder_start import principal_start

_PRETRAINING_SHARE = 0.25


class StackedAutoencoder(Learner):
    kind: Literal["stacked_autoencoder"] = "stacked_autoencoder"
    widths: OneOrMore[Width] = (2000, 1000, 500, 200, 100, 50)
    """Units in each layer of the stack. Widths that are not below the number of inputs are skipped."""
    pretraining: AutoencoderSettings = Field(default_factory=AutoencoderSettings)
    classifier: ClassifierSettings = Field(default_factory=ClassifierSettings)
    """The layers on top of the stack, and the fine-tuning of the whole. The stack shares its engine and activation."""
    stack_dropout: Dropout = 0.1
    """Dropout on the pretrained layers while they are fine-tuned."""
    rates: OneOrMore[Rate] | None = None
    """H2O: a fine-tuning rate for each of `widths`, in place of the classifier's one."""

    @model_validator(mode="after")
    def _layers_fit_together(self) -> Self:
        if any(upper >= lower for lower, upper in pairwise(self.widths)):
            raise ValueError("each of widths must be smaller than the one before")
        if self.rates and (len(self.rates) != len(self.widths) or self.classifier.adaptive_rate):
            raise ValueError("rates needs one value for each of widths, and classifier.adaptive_rate set to false")
        if self.rates and self.trains_on == "torch":
            raise ValueError("the torch engine would ignore rates; use classifier.learning_rate")
        self.pretraining.check_engine(self.trains_on)
        return self

    @property
    def trains_on(self) -> Engine:
        return self.classifier.engine

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        inputs, validation = inputs_of(training)
        widths = [width for width in self.widths if width < inputs.shape[1]]
        if not widths:
            note = Finding(
                "Autoencoder stack", f"No width is below the {inputs.shape[1]} inputs, so none was pretrained."
            )
            plain = Classifier(**dict(self.classifier)).fit(training, runtime)
            return [replace(fitted, findings=(note,)) for fitted in plain]

        # A rectifier reconstructs only values from 0 up, but fine-tuning is far steadier on centred ones.
        unit_range = Scaling.unit_range(inputs).emphasising(inputs, training.labels, self.classifier.emphasis)
        centred = replace(unit_range, offset=unit_range.fill)
        scaled = centred.apply(inputs), centred.apply(validation)
        fine_tuning = runtime.part(_PRETRAINING_SHARE, 1)
        stack: list[Layer] = []
        table, futures = [], []
        with open_trainer(self.trains_on, runtime) as trainer, runtime.pool() as pool:
            pretraining = runtime.part(0, _PRETRAINING_SHARE)
            for layer, row in self.pretrain(trainer, unit_range.apply(inputs), widths, training.seed, pretraining):
                if not stack:
                    layer = replace(layer, biases=layer.biases + layer.weights @ unit_range.apply(unit_range.fill))
                stack.append(layer)
                table.append(row)
                futures.append(
                    pool.submit(
                        trainer.classifier,
                        training,
                        scaled,
                        self._fine_tuning_at(len(layer.biases)),
                        fine_tuning.part((len(stack) - 1) / len(widths), len(stack) / len(widths)),
                        name=f"stack-{len(layer.biases)}",
                        stack=tuple(stack),
                        stack_dropout=self.stack_dropout,
                    )
                )
            results = [future.result() for future in futures]
        findings = (Finding("Autoencoder stack", self._describe(inputs.shape[1]), table),)
        return [
            Fitted(f"stack-{width}", (centred, network), history, findings)
            for width, (network, history) in zip(widths, results, strict=True)
        ]

    def pretrain(
        self, trainer: Trainer, inputs: Values, widths: list[int], seed: int, runtime: Runtime
    ) -> Iterator[tuple[Layer, Row]]:
        """Each encoder as soon as it is trained on the activations of the one below, with its statistics."""
        costs = np.cumsum([0, *(lower * upper for lower, upper in pairwise([inputs.shape[1], *widths]))])
        for width, (start, stop) in zip(widths, pairwise(costs / costs[-1]), strict=True):
            initial = principal_start(inputs, width, self.classifier.activation, seed)
            encoder, error = trainer.autoencoder(
                inputs, initial, self.pretraining, runtime.part(start, stop), seed=seed
            )
            variance, inputs = float(inputs.var(axis=0).mean()), encoder.apply(inputs)
            yield (
                encoder,
                {
                    "inputs": encoder.weights.shape[1],
                    "units": width,
                    "reconstruction MSE": error,
                    "MSE / variance": error / variance if variance else None,
                    "mean activation": float(inputs.mean()),
                    "share of activations above 0": float((inputs > 0).mean()),
                    "constant units": int((inputs.std(axis=0) == 0).sum()),
                },
            )

    def _fine_tuning_at(self, width: int) -> ClassifierSettings:
        if self.rates is None:
            return self.classifier
        return self.classifier.model_copy(update={"rate": self.rates[self.widths.index(width)]})

    def _describe(self, n_inputs: int) -> str:
        text = "Each layer after pretraining, on training rows. An MSE / variance of 1 is no better than the mean."
        skipped = ", ".join(str(width) for width in self.widths if width >= n_inputs)
        return f"{text}\nSkipped, as not below the {n_inputs:,} inputs: {skipped}." if skipped else text
