import pytest
import torch

from pipelines.engines.torch.optimisers import FIRST_STEP, Descent, Rprop

TORCHS_OWN = {
    "adam": lambda weights: torch.optim.Adam([weights], 0.1, weight_decay=0.01),
    "nadam": lambda weights: torch.optim.NAdam([weights], 0.1, weight_decay=0.01),
    "rmsprop": lambda weights: torch.optim.RMSprop([weights], 0.1, alpha=0.9, weight_decay=0.01),
    "sgd": lambda weights: torch.optim.SGD([weights], 0.1, weight_decay=0.01),
    "rprop": lambda weights: torch.optim.Rprop([weights], FIRST_STEP),
}


@pytest.mark.parametrize("method", TORCHS_OWN)
def test_the_steps_are_those_of_torchs_own_class(method):
    ours, theirs = (torch.linspace(-3, 3, 50).requires_grad_() for _ in range(2))
    stepper = Rprop(ours) if method == "rprop" else Descent(method, [ours], 0.1, 0.01)
    reference = TORCHS_OWN[method](theirs)
    for _ in range(15):
        reference.zero_grad()
        for weights, optimiser in ((ours, stepper), (theirs, reference)):
            (weights**2 + torch.sin(3 * weights)).sum().backward()
            optimiser.step()
    torch.testing.assert_close(ours, theirs)
