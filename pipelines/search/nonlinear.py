"""The routes that can learn interactions. Each selects a few features and hands them to an ordinary learner."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from pipelines.data.matrix import Indices
from pipelines.data.training import Training
from pipelines.engines.network_settings import AutoencoderSettings, ClassifierSettings
from pipelines.errors import InputError
from pipelines.learners.automl import AutoMl
from pipelines.learners.boosting import Boosting
from pipelines.learners.committee import Committee
from pipelines.learners.genotype_table import GenotypeTable
from pipelines.learners.learner import Fitted, Learner
from pipelines.learners.stacked_autoencoder import StackedAutoencoder
from pipelines.runtime import Runtime
from pipelines.search.fold import Fold
from pipelines.search.settings import Search
from pipelines.stats.search_plan import EpistasisSettings, most_variants
from pipelines.stats.selected_interactions import EpistaticTraining

_TREE_INPUTS = 200
_NETWORK_INPUTS = 500
_JMI_PICKS = 100
_INTERACTIONS = (1, 2, 3, 6)
_CELL_SPREADS = (0.3, 1.5)
_LEADERS_KEPT = 12


def epistasis(fold: Fold, search: Search, runtime: Runtime) -> list[Fitted]:
    """Genotype tables of the strongest interactions that an exhaustive search finds."""
    from pipelines.stats.epistasis import search_epistasis

    _require_case_control_genotypes(fold)
    features, n_samples = fold.training.cohort.features, len(fold.pool.covariates)
    most = most_variants(2, search.epistasis_seconds, n_samples)
    columns = np.arange(len(features)) if len(features) <= most else fold.association().ranked(features, most=most)
    with_triples = len(columns) <= most_variants(3, search.epistasis_seconds, n_samples)
    # Its own rule adds triples where a generous budget allows them.
    settings = EpistasisSettings(order=None if with_triples else 2, budget=1e9, top=_LEADERS_KEPT)
    columns = np.sort(columns)
    training, structure = fold.training.take_columns(columns), fold.pool.training.structure[fold.rows]
    result = search_epistasis(training.cohort, training.labels, settings, runtime, structure)
    leaders = result.distinct(result.ranked, max(_INTERACTIONS))
    if not leaders:
        raise InputError("There are too few variants to combine.")
    fits, findings = [], (result.finding(),)
    for count in _INTERACTIONS:
        combinations = [list(found.columns) for found in leaders[:count]]
        own = np.unique(np.concatenate(combinations))
        stored = tuple(training.cohort.matrix.columns[each] for each in combinations)
        tabled = EpistaticTraining(**vars(training.take_columns(own)), combinations=stored)
        for spread in _CELL_SPREADS:
            (fitted,) = _learn(GenotypeTable(prior_sd=spread), tabled, columns[own], runtime)
            fits.append(replace(fitted, name=f"best {count}, cell spread {spread:g}", findings=findings))
    return fits


def boosting(fold: Fold, search: Search, runtime: Runtime) -> list[Fitted]:
    return _on_strongest(Boosting(min_leaf=_leaf_size(fold)), fold, _TREE_INPUTS, runtime)


def jmi(fold: Fold, search: Search, runtime: Runtime) -> list[Fitted]:
    """Boosted trees on the variants that say most about the outcome in pairs."""
    from pipelines.stats.jmi import greedy_jmi

    _require_case_control_genotypes(fold)
    training = fold.training
    if len(training.cohort.features) <= _TREE_INPUTS:
        raise InputError("Boosting already reads every variant.")
    order = training.cohort.features.genome_order()
    genotypes = training.cohort.take_columns(order).genotypes()
    columns = np.sort(order[greedy_jmi(genotypes, training.labels, _JMI_PICKS, runtime.part(0, 0.5))])
    return _learn(Boosting(min_leaf=_leaf_size(fold)), training.take_columns(columns), columns, runtime.part(0.5, 1))


def committee(fold: Fold, search: Search, runtime: Runtime) -> list[Fitted]:
    if fold.training.cohort.features.kind != "expression":
        raise InputError("The committee is for expression data.")
    if find_spec("torch") is None:
        raise InputError("The committee needs PyTorch, which is not installed.")
    # Minimising the gene set would take folds within these folds; the elastic net covers small sets.
    learner = Committee(repeats=10, fewest_genes=20_000, inner_folds=3, inner_repeats=1, no_call_share=0)
    fits = _learn(learner, fold.training, np.arange(len(fold.training.cohort.features)), runtime)
    return [Fitted(fitted.name, fitted.forms, columns=fitted.columns) for fitted in fits]


def network(fold: Fold, search: Search, runtime: Runtime) -> list[Fitted]:
    """The preterm recipe's network, with a shorter stack."""
    if search.engine_of_network == "h2o":
        _require_h2o(runtime)
    head = ClassifierSettings(
        engine=search.engine_of_network, adaptive_rate=False, input_dropout=0.3, emphasis=2, epochs=15, patience=2
    )
    learner = StackedAutoencoder(widths=(50,), pretraining=AutoencoderSettings(epochs=2), classifier=head)
    return _on_strongest(learner, fold.with_stopping_rows(), _NETWORK_INPUTS, runtime)


def automl(fold: Fold, search: Search, runtime: Runtime) -> list[Fitted]:
    _require_h2o(runtime)
    learner = AutoMl(max_models=search.automl_models, algorithms=search.automl_algorithms)
    return _on_strongest(learner, fold.with_stopping_rows(), _TREE_INPUTS, runtime)


def _on_strongest(learner: Learner, fold: Fold, most: int, runtime: Runtime) -> list[Fitted]:
    columns = fold.strongest()[:most]
    return _learn(learner, fold.training.take_columns(columns), columns, runtime)


def _learn(learner: Learner, training: Training, columns: Indices, runtime: Runtime) -> list[Fitted]:
    """`training` has the pool's `columns`, and so do the fits."""
    return [
        replace(fitted, columns=columns if fitted.columns is None else columns[np.asarray(fitted.columns, np.int64)])
        for fitted in learner.fit(training, replace(runtime, flow_name=None))
    ]


def _leaf_size(fold: Fold) -> int:
    """Twenty, unless the rarest class could not fill two leaves."""
    return int(np.clip(np.bincount(fold.pool.training.labels).min() // 4, 2, 20))


def _require_case_control_genotypes(fold: Fold) -> None:
    if fold.training.cohort.features.kind != "variant" or not fold.training.binary:
        raise InputError("It needs genotypes and a two-class outcome.")


def _require_h2o(runtime: Runtime) -> None:
    if runtime.h2o is None:
        raise InputError("It needs H2O, and no cluster was given.")
