"""Dense classifiers, and autoencoders with a KL sparsity penalty."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipelines.data.training import Training
from pipelines.engines.network_settings import AutoencoderSettings, ClassifierSettings, Optimiser
from pipelines.engines.torch.classify import train_on_labels
from pipelines.engines.torch.loop import as_array, as_tensor, seeded_device, train
from pipelines.engines.torch.optimisers import Descent
from pipelines.findings import Row
from pipelines.fitted.form import Values
from pipelines.fitted.network import Activation, Layer, Network, sigmoid_as_tanh
from pipelines.runtime import Runtime

_ACTIVATIONS: dict[Activation, Callable[[], nn.Module]] = {"rectifier": nn.ReLU, "tanh": nn.Tanh}
_RATES = 1e-3, 5e-3
_STEP_PER_UNIT = 0.256
_DEFAULT_BATCH = 64


class TorchTrainer:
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
        sigmoid: bool = False,
        charted: bool = True,
    ) -> tuple[Network, list[Row]]:
        """With `sigmoid`, which H2O lacks, such units take the place of `settings.activation`.

        A network that is not `charted` has no learning curve.
        """
        unit = nn.Sigmoid if sigmoid else _ACTIVATIONS[settings.activation]
        with seeded_device(training.seed, runtime) as device:
            below = len(stack[-1].biases) if stack else inputs[0].shape[1]
            linears = [_pretrained(layer) for layer in stack]
            linears += [_random(*sizes) for sizes in pairwise([below, *settings.hidden, len(training.classes)])]
            dropouts = [stack_dropout] * len(stack) + [settings.dropout] * len(settings.hidden)
            module = nn.Sequential(nn.Dropout(settings.input_dropout))
            for linear, dropout in zip(linears, dropouts, strict=False):
                module.extend([linear, unit(), nn.Dropout(dropout)])
            module.append(linears[-1]).to(device)
            history = train_on_labels(
                module,
                _optimisers(linears, settings),
                (as_tensor(inputs[0], device), as_tensor(training.labels, device)),
                (as_tensor(inputs[1], device), as_tensor(training.validation_labels, device)),
                runtime,
                name=name,
                batch_size=settings.batch_size or _DEFAULT_BATCH,
                epochs=settings.epochs,
                patience=settings.patience,
                stop_on_errors=settings.stopping_metric == "misclassification",
                penalty=(lambda: _l1(linears, settings)) if settings.l1 else None,
                charted=charted,
            )
        if sigmoid:
            return sigmoid_as_tanh([_stored(linear, None) for linear in linears]), history
        hidden = [_stored(linear, settings.activation) for linear in linears[:-1]]
        return Network((*hidden, _stored(linears[-1], None))), history

    def autoencoder(
        self,
        inputs: Values,
        start: tuple[Layer, Layer],
        settings: AutoencoderSettings,
        runtime: Runtime,
        *,
        seed: int,
    ) -> tuple[Layer, float]:
        """The loss is the paper's: half the squared error, plus beta times each unit's KL divergence."""
        width, activation = len(start[0].biases), start[0].activation or "rectifier"
        # Centring saves many steps, and with a common scale beta means the same in every layer.
        means, spread = inputs.mean(axis=0), float(inputs.var(axis=0).mean()) ** 0.5 or 1.0
        with seeded_device(seed, runtime) as device:
            rows = as_tensor((inputs - means) / spread, device)
            encoder = _pretrained(Layer(start[0].weights * spread, start[0].biases + start[0].weights @ means))
            decoder = _pretrained(Layer(start[1].weights / spread, (start[1].biases - means) / spread))
            encode = nn.Sequential(encoder, _ACTIVATIONS[activation]())
            module = nn.Sequential(encode, decoder).to(device)

            def batch_loss(batch: Tensor) -> Tensor:
                values = rows[batch]
                codes = encode(values)
                loss = functional.mse_loss(decoder(codes), values, reduction="sum") / (2 * len(batch))
                loss = loss + settings.sparsity_beta * sparsity(codes, settings.average_activation, activation)
                return loss + _l1([encoder, decoder], settings) if settings.l1 else loss

            train(
                module,
                _optimisers([encoder, decoder], settings),
                batch_loss,
                runtime,
                message=f"Pretraining the layer of {width}",
                n_rows=len(rows),
                batch_size=settings.batch_size or _DEFAULT_BATCH,
                epochs=settings.epochs,
            )
            with torch.no_grad():
                error = sum(
                    functional.mse_loss(module(part), part, reduction="sum").item() for part in rows.split(1024)
                )
        weights = as_array(encoder.weight) / spread
        return Layer(weights, as_array(encoder.bias) - weights @ means, activation), error * spread**2 / inputs.size


def sparsity(codes: Tensor, target: float, activation: Activation) -> Tensor:
    """The sum over units of KL(target || mean activation). Tanh's range is read as 0 to 1."""
    means = codes.mean(dim=0)
    if activation == "tanh":
        means, target = (means + 1) / 2, (target + 1) / 2
    # A rectifier's mean can leave (0, 1), where the divergence is undefined: keep the slope at the edge.
    means = means + (means.clamp(1e-3, 1 - 1e-3) - means).detach()
    return (torch.xlogy(target, target / means) + (1 - target) * torch.log((1 - target) / (1 - means))).sum()


def _optimisers(linears: Sequence[nn.Linear], settings: Optimiser) -> list[Descent]:
    """Adam moves every weight about as far, so by default a layer with more inputs takes smaller steps.

    A network of few inputs can take larger ones throughout, as it is slow to overfit.
    """
    highest = min(max(_STEP_PER_UNIT / linears[0].in_features, _RATES[0]), _RATES[1])
    by_rate: defaultdict[float, list[Tensor]] = defaultdict(list)
    for linear in linears:
        by_rate[settings.learning_rate or min(highest, _STEP_PER_UNIT / linear.in_features)] += linear.parameters()
    return [Descent(settings.optimiser or "adam", weights, rate, settings.l2) for rate, weights in by_rate.items()]


def _l1(linears: Sequence[nn.Linear], settings: Optimiser) -> Tensor:
    return settings.l1 * torch.stack([linear.weight.abs().sum() for linear in linears]).sum()


def _random(n_inputs: int, n_outputs: int) -> nn.Linear:
    """Glorot's initialisation, as in H2O; torch's own lets the signal fade through narrow layers."""
    linear = nn.Linear(n_inputs, n_outputs)
    nn.init.xavier_uniform_(linear.weight)
    nn.init.constant_(linear.bias, 0.1)
    return linear


def _pretrained(layer: Layer) -> nn.Linear:
    linear = nn.Linear(layer.weights.shape[1], len(layer.biases), device="meta")
    cpu = torch.device("cpu")
    linear.load_state_dict({"weight": as_tensor(layer.weights, cpu), "bias": as_tensor(layer.biases, cpu)}, assign=True)
    return linear


def _stored(linear: nn.Linear, activation: Activation | None) -> Layer:
    return Layer(as_array(linear.weight), as_array(linear.bias), activation)
