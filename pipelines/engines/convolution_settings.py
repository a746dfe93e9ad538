"""The description of a network with a convolutional branch per chromosome. The defaults are DeepBipolar's Table I."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field, model_validator

from pipelines.engines.network_settings import Dropout, Rate, Width
from pipelines.schema import OneOrMore, Settings

Size = Annotated[int, Field(ge=1, le=4096)]
GENOTYPES = 3


@dataclass(frozen=True)
class Block:
    """Two convolutions, max pooling and batch norm."""

    positions: int
    channels: int
    filters: int
    taps: int
    pool: int

    @property
    def weights(self) -> int:
        return self.taps * (self.channels + self.filters) * self.filters

    @property
    def pooled(self) -> int:
        """Positions left; a last, partial window counts."""
        return -(-self.positions // self.pool)


class ConvolutionSettings(Settings):
    filters: OneOrMore[Size] = (64, 128)
    """Kernels in both convolutions of each block."""
    kernel_sizes: OneOrMore[Size] = (60, 30)
    """Their width in each block. On a shorter chromosome they are as wide as it is."""
    pool: Size = 2
    branch_units: Width = 64
    """The dense layer that ends each branch. The branches are then summed."""
    hidden: OneOrMore[Width] = (128, 64)
    """The dense layers after the sum, which the covariates join."""
    dropout: Dropout = 0.0
    """Dropout before each dense layer."""
    max_work: float = Field(50, ge=0)
    """Filters are halved until a sample takes at most this many million multiplications; 0 never halves them."""
    learning_rate: Rate = 1e-4
    batch_size: int = Field(32, ge=4)
    epochs: int = Field(100, ge=1, le=100_000)
    """The most passes over the training rows. The best one on validation rows is kept."""
    patience: int = Field(5, ge=0)
    """Stop after this many epochs without a lower validation logloss; 0 never stops."""

    @model_validator(mode="after")
    def _blocks_are_described(self) -> Self:
        if len(self.filters) != len(self.kernel_sizes):
            raise ValueError("filters and kernel_sizes need one value for each block")
        return self

    def plan(self, lengths: Sequence[int]) -> list[list[Block]]:
        """The blocks of branches with these numbers of variants."""
        filters = self.filters
        while True:
            plan = [self._blocks(length, filters) for length in lengths]
            work = sum(block.positions * block.weights for branch in plan for block in branch)
            if not self.max_work or work <= self.max_work * 1e6 or max(filters) == 1:
                return plan
            filters = tuple(max(1, count // 2) for count in filters)

    def weights_of(self, branch: Sequence[Block]) -> int:
        return sum(block.weights for block in branch) + branch[-1].pooled * branch[-1].filters * self.branch_units

    def _blocks(self, positions: int, filters: Sequence[int]) -> list[Block]:
        blocks, channels = [], GENOTYPES
        for count, size in zip(filters, self.kernel_sizes, strict=True):
            blocks.append(Block(positions, channels, count, min(size, positions), min(self.pool, positions)))
            positions, channels = blocks[-1].pooled, count
        return blocks
