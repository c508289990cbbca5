import numpy as np
import pytest
from pydantic import ValidationError

from fairtrial.errors import UserError
from fairtrial.optimisers.schedule import cut_batches
from fairtrial.optimisers.settings import BatchSettings, TrialSettings
from optimisers_support import COMPILED, noisy_classes, trial


@pytest.mark.parametrize(
    ("rows", "own", "settings", "expected"),
    [
        (350, None, {}, [30] * 11 + [20]),
        (152, None, {}, [16] * 9 + [8]),
        (3, None, {}, [1, 1, 1]),
        (152, None, {"size": "full"}, [152]),
        (152, "full", {}, [152]),
        (152, 100, {}, [100, 52]),
        (152, 1e3, {}, [152]),
    ],
)
def test_batches(rows, own, settings, expected):
    assert cut_batches(rows, own, BatchSettings(**settings)) == expected


@pytest.mark.parametrize("size", [0, 2.5, True, "all", [30], float("inf")])
def test_a_bad_batch_size_is_refused(size):
    with pytest.raises(UserError, match="batch_size must be"):
        cut_batches(100, size, BatchSettings())


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"budget": {"rule": "work"}}, "needs stopping.interval"),
        ({"stopping": {"interval": 5}}, "strip must be longer"),
    ],
)
def test_looks_that_cannot_work_are_refused(settings, words):
    with pytest.raises(ValidationError, match=words):
        TrialSettings(**settings)


BY_WORK = {"budget": {"rule": "work"}, "stopping": {"interval": 5, "strip": 25}}


@pytest.mark.parametrize("name", COMPILED)
def test_a_budget_of_work_is_the_same_for_all_to_within_a_step(name):
    outcome = trial(name, data=noisy_classes((300, 20, 20)), cap=50, **BY_WORK)
    epoch_of_work = 3 * 300 * outcome.details["weights"]
    epochs = outcome.arrays["work"] / epoch_of_work
    passes_in_a_step = {"ga1": 64, "ga2": 64, "ga3": 64, "pso": 128, "lbfgs": 3 * 21, "muon": 4}.get(name, 3)
    late = epochs - np.arange(5, 51, 5)
    assert ((late >= 0) & (late < passes_in_a_step * 30 / (3 * 300))).all()
    assert outcome.arrays["epoch"] == pytest.approx(epochs, abs=1 / (3 * 300))  # The clock counts whole rows.


def test_the_end_of_the_budget_is_always_looked_at():
    assert trial("adam", cap=12, **BY_WORK).arrays["epoch"].tolist() == [5, 10, 12]


def test_an_optimiser_that_does_no_work_cannot_run_for_ever():
    class Idle:
        def __init__(self, weights, rng):
            self.step = lambda objective: weights

    with pytest.raises(UserError, match="asked the objective for nothing"):
        trial(Idle, **BY_WORK)
