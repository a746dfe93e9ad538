"""From the MOJO of a model that AutoML trained to a form that scores without Java."""

import io
import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pipelines.engines.h2o.tree_bytes import read_h2o_tree, read_xgboost
from pipelines.engines.h2o.workspace import input_names
from pipelines.fitted.form import Values
from pipelines.fitted.network import Layer, Network
from pipelines.fitted.tree_building import Branches, boosted, by_class, join
from pipelines.fitted.trees import TreeEnsemble, Trees, TreeVotes


class Mojo:
    def __init__(self, content: bytes, rows: Values) -> None:
        """`rows` are the training inputs, which have no gaps."""
        self._archive, self._rows = zipfile.ZipFile(io.BytesIO(content)), rows
        info, _, columns = self._archive.read("model.ini").decode().partition("[columns]")
        self._info = dict(line.split(" = ", 1) for line in info.splitlines() if " = " in line)
        self._n_classes: int = self._value("n_classes")
        # H2O leaves constant inputs out.
        places = {name: place for place, name in enumerate(input_names(rows.shape[1]))}
        self._used = np.array([places[name] for name in columns.split()[: self._value("n_features")]])

    def form(self) -> Network | Trees:
        readers: dict[str, Callable[[], Network | Trees]] = {
            "glm": self._glm,
            "deeplearning": self._network,
            "gbm": self._gbm,
            "xgboost": self._xgboost,
            "drf": self._forest,
        }
        return readers[self._info["algo"]]()

    def _value(self, name: str) -> Any:
        return json.loads(self._info[name])

    def _glm(self) -> Network:
        coefficients = np.reshape(self._value("beta"), (-1, len(self._used) + 1))
        if self._n_classes == 2:
            coefficients = np.vstack([np.zeros_like(coefficients), coefficients])
        return Network((Layer(self._on_all_inputs(coefficients[:, :-1]), coefficients[:, -1]),))

    def _network(self) -> Network:
        """All of AutoML's networks are of rectifiers. When scoring, H2O multiplies each by 1 - dropout."""
        layers = []
        for depth, dropout in enumerate([0, *self._value("hidden_dropout_ratios")[:-1]]):
            biases = np.array(self._value(f"bias_layer{depth}"))
            weights = np.reshape(self._value(f"weight_layer{depth}"), (len(biases), -1)) * (1 - dropout)
            if depth == 0:
                weights *= self._value("norm_mul")
                weights, biases = self._on_all_inputs(weights), biases - weights @ self._value("norm_sub")
            layers.append(Layer(weights, biases, "rectifier"))
        return Network((*layers[:-1], replace(layers[-1], activation=None)))

    def _on_all_inputs(self, weights: Values) -> Values:
        widened = np.zeros((len(weights), self._rows.shape[1]))
        widened[:, self._used] = weights
        return widened

    def _gbm(self) -> Trees:
        return self._boosted(self._h2o_trees(), self._value("init_f"))

    def _xgboost(self) -> Trees:
        trees, base_score = read_xgboost(self._archive.read("boosterBytes"))
        return self._boosted(trees, np.log(base_score / (1 - base_score)))

    def _boosted(self, trees: Sequence[tuple[Branches, Values]], log_odds: float) -> Trees:
        intercepts = np.array([0, log_odds]) if self._n_classes == 2 else np.zeros(self._n_classes)
        return boosted(self._branches(trees), [values for _, values in trees], intercepts, self._rows)

    def _forest(self) -> Trees:
        """Only its leaves have values. Of two classes, they give the probability of the first."""
        trees = self._h2o_trees()
        nodes = self._rows.shape[1], *join(self._branches(trees))
        shares = [np.clip(values, 0, 1) for _, values in trees]
        if self._n_classes > 2:
            return TreeVotes(*nodes, by_class(shares, self._n_classes))
        return TreeEnsemble(*nodes, np.column_stack([first := np.concatenate(shares), 1 - first]))

    def _h2o_trees(self) -> list[tuple[Branches, Values]]:
        return [
            read_h2o_tree(self._archive.read(f"trees/t{label:02}_{index:03}.bin"))
            for index in range(self._value("n_trees"))
            for label in range(self._value("n_trees_per_class"))
        ]

    def _branches(self, trees: Sequence[tuple[Branches, Values]]) -> list[Branches]:
        return [tree._replace(inputs=self._used[np.where(tree.lower < 0, 0, tree.inputs)]) for tree, _ in trees]
