"""DeepBipolar's network: one-hot genotypes, a convolutional branch per chromosome, and dense layers on their sum."""

from typing import Literal

import numpy as np

from pipelines.data.arrangement import canonical_order, counts_major_allele
from pipelines.data.cohort import Cohort
from pipelines.data.features import UNKNOWN, Features
from pipelines.data.matrix import Indices
from pipelines.data.training import Training
from pipelines.engines.convolution_settings import ConvolutionSettings
from pipelines.engines.network_settings import Engine
from pipelines.errors import InputError
from pipelines.findings import Finding
from pipelines.fitted.convolution import OneHot
from pipelines.learners.learner import Fitted, Learner, inputs_of
from pipelines.runtime import Runtime

MAX_BRANCHES = 40
MAX_WEIGHTS = 250_000_000
"""Training keeps five copies of each."""
_SHARED = "other"


class Convolutional(Learner, ConvolutionSettings):
    kind: Literal["convnet"] = "convnet"

    @property
    def trains_on(self) -> Engine:
        return "torch"

    def check(self, cohort: Cohort) -> None:
        if cohort.features.kind != "variant":
            raise InputError("The convnet learner needs genotypes, and the data hold expression levels.")

    def fit(self, training: Training, runtime: Runtime) -> list[Fitted]:
        from pipelines.engines.torch.convolution import train_convnet

        branches = branch_columns(training.cohort.features)
        lengths = {name: len(columns) for name, columns in branches.items()}
        finding = self._describe(lengths)
        order = np.concatenate(list(branches.values()))
        training = training.take_columns(order)
        inputs = inputs_of(training)
        *runs, _ = np.split(inputs[0], np.cumsum(list(lengths.values())), axis=1)
        codings = [OneHot.fit(dosages, counts_major_allele(dosages)) for dosages in runs]
        network, history = train_convnet(training, inputs, codings, self, runtime)
        return [Fitted(self.kind, (network,), history, (finding,), order.tolist())]

    def _describe(self, lengths: dict[str, int]) -> Finding:
        """Refuses a network that is too large, before anything is allocated."""
        plan = self.plan(list(lengths.values()))
        if (weights := sum(map(self.weights_of, plan))) > MAX_WEIGHTS:
            raise InputError(
                f"A convnet on {sum(lengths.values()):,} variants would have {weights:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}. Select fewer variants, use fewer filters or a larger pool."
            )
        table = [
            {
                "chromosome": name,
                "variants": length,
                "filters": ", ".join(str(block.filters) for block in branch),
                "kernel sizes": ", ".join(str(block.taps) for block in branch),
                "weights": self.weights_of(branch),
            }
            for (name, length), branch in zip(lengths.items(), plan, strict=True)
        ]
        text = "One branch for each chromosome that has a selected variant."
        if tuple(block.filters for block in plan[0]) != self.filters:
            text += f" The filters were reduced to stay within max_work = {self.max_work:g}; 0 keeps them all."
        return Finding("Convolutional branches", text, table)


def branch_columns(features: Features) -> dict[str, Indices]:
    """By chromosome, its columns in genome order. Unplaced variants, and the smallest of many contigs, share one."""
    order = canonical_order(features)
    chromosomes, names = features.chromosomes[order], features.chromosome_names
    sizes = np.bincount(chromosomes, minlength=len(names)) * (np.array(names) != UNKNOWN)
    largest = np.argsort(-sizes, kind="stable")[:MAX_BRANCHES]
    own = np.sort(largest[sizes[largest] > 0])
    branches = {names[chromosome]: order[chromosomes == chromosome] for chromosome in own}
    if len(rest := order[~np.isin(chromosomes, own)]):
        branches[_SHARED] = rest
    return branches
