"""Loading a finished network into H2O without training it, for Flow and for MOJO export."""

import numpy as np

from pipelines.engines.h2o.keys import LABEL_COLUMN
from pipelines.engines.h2o.networks import upload_layer
from pipelines.engines.h2o.workspace import Workspace
from pipelines.fitted.form import Values
from pipelines.fitted.network import Network


def publish_network(workspace: Workspace, network: Network, means: Values, threshold: float, key: str) -> None:
    """Make the H2O model `key`, which gives `network` its inputs less `means`, and 0 for a missing one.

    H2O takes those constants from a training frame, so it gets one with these means and variance 1.
    """
    n_classes = len(network.layers[-1].biases)
    labels = np.repeat(np.arange(n_classes, dtype=np.int8), 2)
    steps = np.tile([-1.0, 1.0], n_classes)
    frame = workspace.upload(means + (steps / steps.std(ddof=1))[:, None], labels, n_classes)
    weights, biases = zip(*(upload_layer(workspace, layer) for layer in network.layers), strict=True)
    parameters = {
        "model_id": key,
        "training_frame": frame,
        "response_column": LABEL_COLUMN,
        "hidden": [len(layer.biases) for layer in network.layers[:-1]],
        "activation": (network.layers[0].activation or "rectifier").title(),
        "initial_weights": weights,
        "initial_biases": biases,
        "epochs": 0,
        "standardize": True,
        "variable_importances": False,
        # A gains table would leave a job's key behind.
        "gainslift_bins": 0,
    }
    workspace.train("deeplearning", parameters, workspace.runtime, "Loading the network into H2O")
    if n_classes == 2:
        result = workspace.new_key()
        workspace.connection.call(
            "POST /99/Rapids", {"ast": f"(assign {result} (model.reset.threshold {key} {threshold!r}))"}
        )
