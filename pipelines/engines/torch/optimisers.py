"""How weights move after a backward pass.

The classes of `torch.optim` import torch's compiler, which takes longer than training a small network. Its
functions, which take the same steps, do not.
"""

from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.nadam import nadam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from pipelines.engines.network_settings import Method

FIRST_STEP, LARGEST_STEP, SMALLEST_STEP = 0.07, 50.0, 1e-6
GROWTH, SHRINKAGE = 1.2, 0.5
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


class Stepper(Protocol):
    def step(self) -> None:
        """Move the weights by their gradients, and clear those."""


class Descent:
    """One of torch's methods at its defaults, but that RMSprop has Keras's memory of 0.9."""

    def __init__(self, method: Method, weights: Iterable[Tensor], rate: float, decay: float = 0.0) -> None:
        self._method, self._weights, self._rate, self._decay = method, list(weights), rate, decay
        self._means, self._squares = ([torch.zeros_like(each) for each in self._weights] for _ in range(2))
        # The fused kernel counts on the weights' device, and the others on the CPU.
        self._steps = [torch.zeros((), device=each.device if method == "adam" else "cpu") for each in self._weights]
        self._momentum_products = [torch.ones(()) for _ in self._weights]

    @torch.no_grad()
    def step(self) -> None:
        weights, rate, decay = self._weights, self._rate, self._decay
        slopes = [_take_gradient(each) for each in weights]
        moments = weights, slopes, self._means, self._squares
        # fmt: off
        match self._method:
            case "adam":
                adam(*moments, [], self._steps, fused=True, lr=rate, weight_decay=decay,
                     beta1=_BETA1, beta2=_BETA2, eps=_EPSILON, amsgrad=False, maximize=False)
            case "nadam":
                nadam(*moments, self._momentum_products, self._steps, lr=rate, weight_decay=decay,
                      beta1=_BETA1, beta2=_BETA2, eps=_EPSILON, momentum_decay=4e-3)
            case "rmsprop":
                rmsprop(weights, slopes, self._squares, [], [], self._steps, lr=rate, weight_decay=decay,
                        alpha=0.9, eps=_EPSILON, momentum=0, centered=False)
            case "sgd":
                sgd(weights, slopes, [None] * len(weights), lr=rate, weight_decay=decay,
                    momentum=0, dampening=0, nesterov=False, maximize=False)
        # fmt: on


class Rprop:
    """Resilient backpropagation (Riedmiller and Braun 1993), as torch's but without its slow masked assignments."""

    def __init__(self, weights: Tensor) -> None:
        self._weights = weights
        self._steps, self._last_signs = torch.full_like(weights, FIRST_STEP), torch.zeros_like(weights)

    def step(self) -> None:
        signs = _take_gradient(self._weights).sign()
        agreement = signs * self._last_signs
        kept, reversed_ = agreement.clamp(min=0), agreement.clamp(max=0)
        factors = kept.mul_(GROWTH - 1).add_(reversed_, alpha=1 - SHRINKAGE).add_(1)
        self._steps.mul_(factors).clamp_(SMALLEST_STEP, LARGEST_STEP)
        # A weight that has just overshot rests for one epoch.
        self._last_signs = signs.addcmul_(signs, reversed_)
        self._weights.detach().addcmul_(self._last_signs, self._steps, value=-1)


def _take_gradient(weights: Tensor) -> Tensor:
    gradient, weights.grad = weights.grad, None
    assert gradient is not None
    return gradient
