"""Training a convolutional branch per chromosome (DeepBipolar), and folding it into its NumPy form."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.data.training import Training
from pipelines.engines.convolution_settings import GENOTYPES, Block, ConvolutionSettings
from pipelines.engines.torch.classify import train_on_labels
from pipelines.engines.torch.loop import as_array, as_tensor, seeded_device
from pipelines.engines.torch.optimisers import Descent
from pipelines.errors import EngineError
from pipelines.findings import Row
from pipelines.fitted.convolution import ChromosomeBranch, ConvNet, Convolution, OneHot, convolve
from pipelines.fitted.form import Values
from pipelines.fitted.network import Layer, Network
from pipelines.runtime import Runtime

_ROWS_CHECKED = 16


class _Block(nn.Module):
    """Signals are images of height 1, (samples, channels, 1, positions): only those convolve with channels last."""

    def __init__(self, shape: Block) -> None:
        super().__init__()
        self.shape = shape
        self.first = nn.Conv2d(shape.channels, shape.filters, (1, shape.taps))
        self.second = nn.Conv2d(shape.filters, shape.filters, (1, shape.taps))
        self.norm = nn.BatchNorm2d(shape.filters, momentum=None)

    def forward(self, signal: Tensor) -> Tensor:
        padding = (self.shape.taps - 1) // 2, self.shape.taps // 2
        signal = self.first(functional.pad(signal, padding)).relu()
        signal = self.second(functional.pad(signal, padding)).relu()
        return self.norm(functional.max_pool2d(signal, (1, self.shape.pool), ceil_mode=True))

    def train(self, mode: bool = True) -> Self:
        # Each epoch averages its own batches. With few of them, a moving average would lag by many epochs.
        if mode:
            self.norm.reset_running_stats()
        return super().train(mode)

    def affine(self) -> tuple[Values, Values]:
        """The factor and shift that the batch norm has come to."""
        assert self.norm.running_mean is not None and self.norm.running_var is not None
        factor = self.norm.weight / (self.norm.running_var + self.norm.eps).sqrt()
        return as_array(factor), as_array(self.norm.bias - factor * self.norm.running_mean)


class _Branch(nn.Module):
    def __init__(self, coding: OneHot, plan: Sequence[Block], settings: ConvolutionSettings) -> None:
        super().__init__()
        self.coding = coding
        self.blocks = nn.Sequential(*map(_Block, plan))
        self.dropout = nn.Dropout(settings.dropout)
        self.dense = nn.Linear(plan[-1].pooled * plan[-1].filters, settings.branch_units)

    def forward(self, signal: Tensor) -> Tensor:
        signal = self.blocks(signal.contiguous(memory_format=torch.channels_last))
        return self.dense(self.dropout(signal.permute(0, 2, 3, 1).flatten(1))).relu()

    def folded(self) -> ChromosomeBranch:
        """Each batch norm moves into the layer after it."""
        factor, shift = np.ones(GENOTYPES, np.float32), np.zeros(GENOTYPES, np.float32)
        convolutions = []
        for block in self.blocks:
            assert isinstance(block, _Block)
            (first, first_biases), (second, second_biases) = _kernels(block.first), _kernels(block.second)
            if shift.any():
                shifted = convolve(np.tile(shift, (block.shape.positions, 1, 1)), first)[:, 0]
                first_biases = (first_biases + shifted).astype(np.float32)
            convolutions.append(Convolution(first * factor[:, None], first_biases))
            convolutions.append(Convolution(second, second_biases, block.shape.pool))
            factor, shift = block.affine()
        weights, biases = as_array(self.dense.weight), as_array(self.dense.bias)
        factor, shift = (np.resize(values, weights.shape[1]) for values in (factor, shift))
        dense = Layer(weights * factor, biases + (weights * shift).sum(axis=1), "rectifier")
        return ChromosomeBranch(self.coding, tuple(convolutions), dense)


class ChromosomeNetwork(nn.Module):
    """From dosages in branch order (missing is NaN), then covariates, to a logit per class."""

    turned: Tensor
    frequencies: Tensor

    def __init__(
        self, codings: Sequence[OneHot], n_covariates: int, prevalence: Values, settings: ConvolutionSettings
    ) -> None:
        super().__init__()
        self.lengths = [len(coding.turned) for coding in codings]
        self.register_buffer("turned", torch.tensor(np.concatenate([coding.turned for coding in codings])))
        self.register_buffer("frequencies", torch.tensor(np.vstack([coding.frequencies for coding in codings])).float())
        self.branches = [_Branch(*pair, settings) for pair in zip(codings, settings.plan(self.lengths), strict=True)]
        widths = [settings.branch_units + n_covariates, *settings.hidden, len(prevalence)]
        self.head = [nn.Linear(*sizes) for sizes in pairwise(widths)]
        self.parts = nn.ModuleList([*self.branches, *self.head])
        self.dropout = nn.Dropout(settings.dropout)
        # Start at the prevalence, so that no random function of the genotypes has to be unlearned.
        with torch.no_grad():
            self.head[-1].weight.zero_()
            self.head[-1].bias.copy_(torch.tensor(np.log(prevalence)))

    def forward(self, inputs: Tensor) -> Tensor:
        # Coded batch by batch, since the channels take three times the memory.
        dosages, covariates = inputs.tensor_split([len(self.turned)], dim=1)
        dosages = torch.where(self.turned, 2 - dosages, dosages).clamp(0, 2)
        shares = (1 - (dosages[:, None, :, None] - torch.arange(GENOTYPES, device=inputs.device)).abs()).clamp(min=0)
        runs = (shares - self.frequencies).nan_to_num().permute(0, 3, 1, 2).split(self.lengths, dim=3)
        merged = torch.stack([branch(run) for branch, run in zip(self.branches, runs, strict=True)]).sum(dim=0)
        values = torch.cat([self.dropout(merged), covariates], dim=1)
        for linear in self.head[:-1]:
            values = self.dropout(linear(values).relu())
        return self.head[-1](values)

    def folded(self) -> ConvNet:
        head = [
            Layer(as_array(linear.weight), as_array(linear.bias), None if linear is self.head[-1] else "rectifier")
            for linear in self.head
        ]
        return ConvNet(tuple(branch.folded() for branch in self.branches), Network(tuple(head)))


def train_convnet(
    training: Training,
    inputs: tuple[Values, Values],
    codings: Sequence[OneHot],
    settings: ConvolutionSettings,
    runtime: Runtime,
) -> tuple[ConvNet, list[Row]]:
    """`inputs` are those of the training and of the validation rows. Returns the best epoch, and the history."""
    n_covariates = inputs[0].shape[1] - len(training.cohort.features)
    prevalence = np.bincount(training.labels) / len(training.labels)
    with seeded_device(training.seed, runtime) as device:
        module = ChromosomeNetwork(codings, n_covariates, prevalence, settings).to(device)
        history = train_on_labels(
            module,
            [Descent("adam", module.parameters(), settings.learning_rate)],
            (as_tensor(inputs[0], device), as_tensor(training.labels, device)),
            (as_tensor(inputs[1], device), as_tensor(training.validation_labels, device)),
            runtime,
            name="convnet",
            batch_size=settings.batch_size,
            epochs=settings.epochs,
            patience=settings.patience,
        )
        # On the CPU, because a GPU may convolve with fewer digits.
        checked = inputs[1][:_ROWS_CHECKED]
        expected = as_array(module.cpu()(as_tensor(checked, torch.device("cpu"))).softmax(dim=1))
    if not np.isfinite(expected).all():
        raise EngineError("Training diverged. Lower the learning_rate.")
    network = module.folded()
    if not np.allclose(network.apply(checked), expected, atol=1e-3):
        raise EngineError("The stored convolutional network does not score as torch does.")
    return network, history


def _kernels(convolution: nn.Conv2d) -> tuple[Values, Values]:
    """Weights and biases, laid out for `Convolution`."""
    assert convolution.bias is not None
    return as_array(convolution.weight[:, :, 0].permute(2, 1, 0)), as_array(convolution.bias[None])
