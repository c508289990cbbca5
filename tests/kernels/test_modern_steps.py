"""The modern MLP's kernels against PyTorch."""

import numpy as np
import pytest

from bench.modern_case import Fit, prepare_fairtrial, tensors
from fairtrial.kernels.activations import BINARY, SOFTMAX, SQUARED
from fairtrial.kernels.modern_layout import CODES, TARGET, WEIGHT, Shape, make_examples, make_workspace
from fairtrial.kernels.modern_parts import RELU, SILU
from fairtrial.kernels.modern_steps import MEAN, Step, draw_keys, evaluate, make_state, run_epoch

torch = pytest.importorskip("torch")
from bench import modern_torch  # noqa: E402


def random_case(seed):
    """Shapes that end in the middle of vectors, tiles and chunks."""
    rng = np.random.default_rng(seed)
    loss = (SQUARED, BINARY, SOFTMAX)[seed % 3]
    classes = int(rng.choice([3, 17, 40])) if loss == SOFTMAX else 1
    embeddings = tuple((int(rng.integers(2, 50)), int(rng.integers(1, 9))) for _ in range(rng.integers(3)))
    units = (*[int(rng.choice([1, 3, 13, 33, 64]))] * rng.integers(1, 4), classes)
    plain, numeric, waves = (int(rng.choice(choices)) for choices in ([1, 2], [0, 1, 7], [0, 1, 5, 8]))
    shape = Shape(plain, numeric, waves, embeddings, units, RELU if seed % 5 == 0 else SILU)
    rows = int(rng.choice([1, 7, 50, 256, 601]))
    table = rng.normal(size=(rows, shape.columns)).astype(np.float32)
    table[:, WEIGHT] = rng.uniform(0, 2, rows)
    if loss != SQUARED:
        table[:, TARGET] = rng.integers(max(2, classes), size=rows)
    for column, (levels, _) in enumerate(embeddings, CODES):
        table[:, column] = rng.integers(levels, size=rows)
    weights = rng.normal(size=shape.starts[-1]).astype(np.float32)
    for matrix in shape.split(weights)[: len(units)]:
        matrix /= len(matrix) ** 0.5
    return shape, loss, table, weights


def assert_close(ours, theirs):
    """The polynomials of the waves and of the activation are good to about 5e-5."""
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=3e-4 * np.abs(theirs).max(initial=0) + 1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_outputs_and_gradients_are_pytorch_s(seed):
    shape, loss, table, weights = random_case(seed)
    dropout, hidden = (0, 0.25)[seed % 2], sum(shape.units[:-1])
    examples, work = make_examples(table), make_workspace(shape)
    state, keys = make_state(weights, 0 * weights, 0 * weights), np.zeros(hidden + len(examples.order), np.uint32)
    values = np.empty((len(table), shape.units[-1]), np.float32)
    total = evaluate(work, state[0], examples, loss, -np.inf, np.inf, values)
    # With β₁ = 0, Adam's mean is the last gradient. The first epoch leaves its traces in the workspace.
    for epoch in range(2):
        run_epoch(work, state, examples, loss, keys, seed, epoch, np.float32([Step(0, 1, 0, 0, 0, 1, dropout)]))
    order = examples.order

    parts = tensors(shape, weights.astype(float))
    parts = [torch.tensor(part, requires_grad=True) for part in parts]
    rows, keys = torch.tensor(table).double(), torch.tensor(keys.view(np.int32))
    expected = modern_torch.outputs(shape, parts, rows).detach()
    assert_close(values, expected.numpy())
    assert_close(total / len(rows), modern_torch.mean_loss(loss, expected, rows).numpy())
    rows, keys = (
        rows[order[: len(rows)].astype(int)],
        (keys[:hidden].view(-1, shape.units[0]), keys[hidden:][: len(rows)]),
    )
    modern_torch.mean_loss(loss, modern_torch.outputs(shape, parts, rows, keys, dropout), rows).backward()
    for ours, part in zip(tensors(shape, state[MEAN]), parts, strict=True):
        assert_close(ours, np.zeros(part.shape) if part.grad is None else part.grad.numpy())


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_whole_fits_follow_pytorch_s_adamw(binary):
    case = Fit(rows=512, features=3, binary=binary, epochs=4)
    np.testing.assert_allclose(prepare_fairtrial(case)(), modern_torch.prepare(case)(), rtol=1e-4)


def test_dropout_is_as_frequent_as_asked_and_independent_between_units_and_between_rows():
    keys = np.zeros(4000, np.uint32)
    draw_keys(keys, 0, 1)
    dropped = np.outer(keys[:2000], keys[2000:]).view(np.int32) < (0.25 - 0.5) * 2**32
    for draws in (dropped[:100], dropped.T[:100]):
        assert np.abs(draws.mean(axis=1) - 0.25).max() < 0.045
        assert np.abs(np.corrcoef(draws) - np.eye(100)).max() < 0.11
