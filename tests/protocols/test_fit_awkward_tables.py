"""Whatever a small table holds, it is either refused in plain words or gets a sound run from every built-in model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from fairtrial.config.data_settings import SmoothingSettings, SplitSettings, StepSettings
from fairtrial.errors import UserError
from fairtrial.models.fit import run_fit
from fairtrial.models.methods.boosting import BoostedClassifier, BoostedRegressor
from fairtrial.models.methods.linear import LinearClassifier, LinearRegressor
from fairtrial.models.methods.mlp import MLPClassifier, MLPRegressor
from fairtrial.models.prepared import Prepared, as_read, prepare
from fairtrial.stats.metrics import METRICS, Scored, own_metric
from fairtrial.stats.scoring import score_of
from fairtrial.tables.splitters import make_split
from models_support import dataset_of, split_of, with_scores

SHORT = {"iterations": 5}
MODELS = {
    "regression": [(LinearRegressor, {}), (BoostedRegressor, SHORT), (MLPRegressor, SHORT)],
    "classification": [(LinearClassifier, {}), (BoostedClassifier, SHORT), (MLPClassifier, SHORT)],
}


def awkward_dataset(rng, rows, classes, grouped):
    # Each class is half as common as the one before, so the last have a row or two, or none.
    target = np.minimum(rng.geometric(0.5, rows), classes) - 1 if classes else rng.lognormal(sigma=2, size=rows)
    kinds = {
        "plain": rng.normal(size=rows),
        "tiny": rng.normal(size=rows) * 1e-30,
        "heavy": rng.standard_cauchy(rows) ** 3,
        "zeros": rng.random(rows) * (rng.random(rows) < 0.15),
        "constant": np.full(rows, 0.1),
        "empty": np.full(rows, np.nan),
        "the answer": target.astype(float),
        "many levels": rng.integers(40, size=rows).astype(float),
        "two levels": (rng.random(rows) < 0.05).astype(float),
    }
    names = rng.choice(list(kinds), rng.integers(1, len(kinds) + 1), replace=False).tolist()
    columns = {name: np.where(rng.random(rows) < rng.choice([0, 0.1, 0.9]), np.nan, kinds[name]) for name in names}
    levels = {"many levels": [f"{level:02}" for level in range(40)], "two levels": ["no", "yes"]}
    groups = rng.integers(rows // 3, size=rows) if grouped else None
    return dataset_of(columns, target, "classification" if classes else "regression", levels, groups=groups)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    seed=st.integers(0, 9999),
    rows=st.integers(12, 150),
    classes=st.sampled_from([0, 2, 7]),
    steps=st.sampled_from([None, StepSettings(), StepSettings(fill_missing=False, drop_near_constant=False)]),
    grouped=st.booleans(),
    fair=st.booleans(),
)
def test_any_table_is_fitted_or_refused(seed, rows, classes, steps, grouped, fair):
    dataset = awkward_dataset(np.random.default_rng(seed), rows, classes, grouped)
    try:
        split = split_of(dataset, keep_duplicates_together=fair)
        prepared = prepare(dataset, split, steps)
    except UserError:
        assert fair or grouped or np.sum(np.unique(dataset.target, return_counts=True)[1] > 1) < 2
        return
    smoothing, coding = SmoothingSettings(narrowing=fair), "one-hot" if fair else "integer"
    for model_class, params in MODELS[dataset.task]:
        outcome = with_scores(run_fit(model_class, params, dataset, prepared, smoothing, coding, seed))
        assert outcome.status == "ok", outcome.message
        assert len(outcome.arrays["test_prediction"]) == len(split.test)
        assert (0 if classes else -np.inf) <= outcome.figures["test_score"] <= 1


@pytest.mark.parametrize("model", [LogisticRegression, QuadraticDiscriminantAnalysis], ids=["weighs", "cannot"])
def test_a_sample_with_all_of_a_rare_class_gives_the_scores_of_the_whole_table(model):
    rng = np.random.default_rng(0)
    labels = np.arange(100_000) < 500
    dataset = dataset_of({"x": rng.normal(2 * labels, 1)}, labels, "classification")
    split = split_of(dataset, max_rows=5000)
    assert labels[split.rows].sum() == 500
    arrays = run_fit(model, {}, dataset, prepare(dataset, split, None), SmoothingSettings(), "one-hot", 0).arrays
    test = Scored(*(arrays[f"test_{name}"] for name in ("rows", "truth", "prediction", "weights")))
    chance = expit(2 * dataset.features[:, 0] - 2 + logit(0.005))
    assert test.prediction[:, 1].mean() == pytest.approx(chance[split.test].mean(), rel=0.2)
    assert score_of(METRICS["log_loss"], test) == pytest.approx(log_loss(labels, chance), rel=0.1)
    unweighted = own_metric(lambda truth, chances: log_loss(truth, chances), "own", "classification", False, False)
    assert score_of(unweighted, test) == pytest.approx(score_of(METRICS["log_loss"], test), rel=0.01)


@pytest.mark.parametrize("coding", ["one-hot", "frame"])
def test_a_model_that_catches_up_is_judged_before_it_sees_the_validation_rows_and_tested_after(tmp_path, coding):
    rows = np.arange(200.0)
    dataset = dataset_of({"x": rows % 7}, rows, times=rows)
    split = make_split(dataset, SplitSettings(), 0, 0, windows=2, catch_up=True)
    (as_read(dataset, split) if coding == "frame" else prepare(dataset, split, None)).save(tmp_path / "p.npz")
    arrays = run_fit(
        DummyRegressor, {}, dataset, Prepared.load(tmp_path / "p.npz"), SmoothingSettings(), coding, 0
    ).arrays
    assert arrays["validation_prediction"] == pytest.approx(rows[:80].mean())
    assert arrays["test_prediction"] == pytest.approx(rows[:100].mean())
