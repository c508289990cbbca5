"""Metrics against scikit-learn, their thresholds, and a user's own."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk

from fairtrial.errors import UserError
from fairtrial.models.stopping import cross_entropy
from fairtrial.stats.metrics import METRICS, Scored, own_metric
from fairtrial.stats.scoring import best_threshold, score_of

pytestmark = pytest.mark.filterwarnings("error")


def values(rows=80, unit=1.0):
    rng = np.random.default_rng(0)
    truth = rng.gamma(3, size=rows)
    return Scored(np.arange(rows), truth * unit, truth * rng.lognormal(0, 0.3, rows) * unit)


def labels(classes=2, present=None, rows=80):
    rng = np.random.default_rng(0)
    truth = rng.integers(present or classes, size=rows)
    odds = np.exp(rng.normal(size=(rows, classes)) + np.eye(classes)[truth])
    return Scored(np.arange(rows), truth, odds / odds.sum(axis=1, keepdims=True))


def example(metric):
    return values() if metric.task == "regression" else labels()


def test_the_table_needs_no_numerical_library():
    code = "import sys, fairtrial.stats.metrics; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_regression_scores_hold_in_any_unit(unit):
    scored = values(unit=unit)
    plain = values().truth, values().prediction
    expected = {
        "r2": sk.r2_score(*plain),
        "rmse": unit * sk.root_mean_squared_error(*plain),
        "mae": unit * sk.mean_absolute_error(*plain),
    }
    for name, value in expected.items():
        assert score_of(METRICS[name], scored) == pytest.approx(value, rel=1e-12, abs=0)
    assert score_of(METRICS["mape"], scored) == pytest.approx(score_of(METRICS["mape"], values()))


@pytest.mark.parametrize(("classes", "present"), [(2, 2), (4, 4), (4, 3), (3, 2)])
def test_classification_scores_hold_where_a_class_is_absent(classes, present):
    scored = labels(classes, present)
    scored.prediction[:3] = np.eye(classes)[1 - scored.truth[:3].clip(max=1)]  # confident mistakes
    truth, p = scored.truth, scored.prediction
    expected = {
        "auc": np.mean([sk.roc_auc_score(truth == k, p[:, k]) for k in ([1] if classes == 2 else range(present))]),
        "log_loss": cross_entropy(truth, p),
        "brier": np.sum((p - np.eye(classes)[truth]) ** 2) / len(truth) / (2 if classes == 2 else 1),
        "accuracy": np.mean(p.argmax(axis=1) == truth),
    }
    for name, value in expected.items():
        assert score_of(METRICS[name], scored) == pytest.approx(value, rel=1e-12)


def test_the_other_scores_are_scikit_learns():
    v, two, three = values(), replace(labels(), positive=0, threshold=0.3), labels(3)
    calls = np.where(two.prediction[:, 0] >= 0.3, 0, 1)
    expected = [
        ("mape", v, sk.mean_absolute_percentage_error(v.truth, v.prediction)),
        ("rmsle", v, sk.root_mean_squared_log_error(v.truth, v.prediction)),
        ("poisson_deviance", v, sk.mean_poisson_deviance(v.truth, v.prediction)),
        ("average_precision", two, sk.average_precision_score(two.truth, two.prediction[:, 0], pos_label=0)),
        ("average_precision", three, sk.average_precision_score(three.truth, three.prediction)),
        ("f1", two, sk.f1_score(two.truth, calls, pos_label=0)),
        ("f1", three, sk.f1_score(three.truth, three.prediction.argmax(axis=1), average="macro")),
        ("balanced_accuracy", two, sk.balanced_accuracy_score(two.truth, calls)),
    ]
    for name, scored, score in expected:
        assert score_of(METRICS[name], scored) == pytest.approx(score), name


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_a_weight_counts_as_copies_of_its_row(metric):
    scored = example(metric)
    weights = np.arange(80) % 4
    copies = Scored(*(np.repeat(part, weights, axis=0) for part in (scored.rows, scored.truth, scored.prediction)))
    weighted = replace(scored, weights=weights.astype(float))
    assert score_of(metric, weighted) == pytest.approx(score_of(metric, copies))
    assert score_of(metric, replace(weighted, threshold=best_threshold(metric, weighted))) == pytest.approx(
        score_of(metric, replace(copies, threshold=best_threshold(metric, copies)))
    )


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_perfect_predictions_are_better_and_missing_ones_have_no_score(metric):
    scored = example(metric)
    perfect = replace(scored, prediction=scored.truth if metric.task == "regression" else np.eye(2)[scored.truth])
    assert metric.sign * (score_of(metric, perfect) - score_of(metric, scored)) > 0
    scored.prediction[0] = np.nan
    assert np.isnan(score_of(metric, scored))


def test_undefined_scores_are_nan():
    assert np.isnan(score_of(METRICS["r2"], replace(values(), truth=np.full(80, 0.1))))
    one_class = replace(labels(present=1), threshold=2.0)
    for name in ("auc", "average_precision", "balanced_accuracy", "f1"):
        assert np.isnan(score_of(METRICS[name], one_class)), name


def test_predictions_that_a_metric_cannot_take_are_clipped_and_counted():
    scored = Scored(np.arange(3), np.array([1.0, 0, 2]), np.array([-3.0, 0, 2]))
    assert [METRICS[name].clipped(scored) for name in ("rmsle", "poisson_deviance", "mae")] == [1, 2, 0]
    assert score_of(METRICS["rmsle"], scored) == pytest.approx(np.log(2) / np.sqrt(3))
    assert np.isfinite(score_of(METRICS["poisson_deviance"], scored))


def test_a_target_that_a_metric_cannot_judge_is_named():
    faults = {name: metric.fault(np.array([-1.0, 0, 0, 2])) for name, metric in METRICS.items()}
    assert {name for name, fault in faults.items() if fault} == {"mape", "rmsle", "poisson_deviance"}
    assert "0 in 2 of 4 rows" in faults["mape"]
    assert METRICS["poisson_deviance"].fault(np.array([0.0, 1])) is None


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("name", ["f1", "accuracy", "balanced_accuracy"])
def test_no_cut_beats_the_threshold(name, positive):
    metric, scored = METRICS[name], replace(labels(rows=40), positive=positive)
    best = max(score_of(metric, replace(scored, threshold=cut)) for cut in scored.prediction[:, positive])
    assert score_of(metric, replace(scored, threshold=best_threshold(metric, scored))) == pytest.approx(best)


def test_thresholds_are_for_decisions_between_two_classes():
    assert best_threshold(METRICS["auc"], labels()) is None
    assert best_threshold(METRICS["mae"], values()) is None
    assert best_threshold(METRICS["f1"], labels(3)) is None
    assert best_threshold(METRICS["f1"], labels(present=1)) == 0.5


def test_a_cost_gets_decisions_at_the_cheapest_threshold():
    def cost(truth, calls):
        return np.mean(9 * (truth > calls) + (truth < calls))

    rng = np.random.default_rng(0)
    chance = rng.random(20_000)
    truth = (rng.random(20_000) > chance).astype(int)
    scored = Scored(np.arange(20_000), truth, np.c_[chance, 1 - chance], positive=0)
    metric = own_metric(cost, "cost", "classification", higher_is_better=False, decisions=True)
    cut = best_threshold(metric, scored)
    assert cut == pytest.approx(0.1, abs=0.03)
    assert score_of(metric, replace(scored, threshold=cut)) == cost(truth == 0, chance >= cut)


def test_an_own_metric_gets_the_positive_probability_and_the_weights():
    scored = replace(labels(), positive=0, weights=np.arange(80.0))
    metric = own_metric(sk.average_precision_score, "ap", "classification", higher_is_better=True, decisions=False)
    assert score_of(metric, scored) == pytest.approx(score_of(METRICS["average_precision"], scored))
    assert best_threshold(metric, scored) is None


def test_an_own_metric_that_fails_is_refused_by_name():
    metric = own_metric(lambda truth, prediction: truth - prediction, "gap", "regression", False, decisions=False)
    with pytest.raises(UserError, match="'gap' must return one number"):
        score_of(metric, values())
