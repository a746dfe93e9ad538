import numpy as np
import pytest

from pipelines.engines.committee_settings import CommitteeSettings
from pipelines.inner_folds import deal_folds
from pipelines.runtime import Runtime

torch = pytest.importorskip("torch")
from pipelines.engines.torch import committee, optimisers  # noqa: E402


def problem(n=60, classes=3):
    random = np.random.default_rng(0)
    labels = (np.arange(n) % classes).astype(np.int8)
    inputs = random.normal(size=(n, 4)) + 2 * np.eye(4)[labels]
    return inputs, labels, deal_folds(labels, np.arange(n), 4, 2, random)


def votes_of(input_sets, labels, folds):
    return committee.train_committees(input_sets, labels, 3, folds, CommitteeSettings(), Runtime(), seed=1)


def test_the_batch_equals_networks_trained_and_stopped_one_at_a_time():
    inputs, labels, folds = problem()
    rows, targets = torch.tensor(inputs).float(), torch.eye(3)[labels.astype(int)]
    torch.manual_seed(1)
    starts = committee.Members(8, 4, 5, targets.mean(dim=0)).layers()
    outputs, epochs = [], set()
    for member, (repeat, fold) in enumerate(np.ndindex(2, 4)):
        w1, b1, w2, b2 = weights = [layer[member].detach().clone().requires_grad_() for layer in starts]
        optimiser, held_out = torch.optim.Rprop(weights, optimisers.FIRST_STEP), folds[repeat] == fold
        history = []
        while len(history) < 2 or len(history) - 2 - np.argmin([loss for loss, _ in history[1:]]) < 6:
            output = torch.tanh(rows @ w1.T + b1.T) @ w2.T + b2.T
            errors = ((output - targets) ** 2).sum(dim=1)
            history.append((errors[held_out].sum().item(), output.detach().numpy()))
            optimiser.zero_grad()
            errors[~held_out].sum().backward()
            optimiser.step()
        outputs.append(min(history[1:], key=lambda epoch: epoch[0])[1])
        epochs.add(len(history))
    assert len(epochs) > 1
    np.testing.assert_allclose(votes_of([inputs], labels, folds)[0].apply(inputs), np.mean(outputs, axis=0), atol=1e-4)


def test_sets_of_unequal_width_train_together_and_in_several_batches(monkeypatch):
    inputs, labels, folds = problem()
    at_once, _ = votes_of([inputs, inputs[:, 3:]], labels, folds)
    monkeypatch.setattr(committee, "_ACTIVATIONS_AT_ONCE", {"cpu": 1500, "cuda": 1500})
    signal, noise = votes_of([inputs, inputs[:, 3:]], labels, folds)
    np.testing.assert_allclose(signal.apply(inputs), at_once.apply(inputs), atol=1e-4)
    assert len(signal.hidden.biases) == 8 * 5
    assert (signal.apply(inputs).argmax(axis=1) == labels).mean() > 0.8
    assert (noise.apply(inputs[:, 3:]).argmax(axis=1) == labels).mean() < 0.6


def test_slopes_are_the_derivatives_of_the_vote():
    inputs, labels, folds = problem()
    (vote,) = votes_of([inputs], labels, folds)
    numeric = [(vote.apply(inputs + step) - vote.apply(inputs - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    np.testing.assert_allclose(vote.slopes(inputs), np.stack(numeric, axis=2), atol=1e-6)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_gpu_agrees_with_the_cpu(monkeypatch):
    inputs, labels, folds = problem()
    on_gpu = votes_of([inputs], labels, folds)[0].apply(inputs)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    np.testing.assert_allclose(on_gpu, votes_of([inputs], labels, folds)[0].apply(inputs), atol=0.05)
