"""A function or a scorer gets what it is made for, and scores what it would in scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp, spearmanr
from sklearn import metrics as sk
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge

import fairtrial
from fairtrial.errors import UserError
from fairtrial.models.checks import refuse_dataset
from fairtrial.models.scoring import Judge
from fairtrial.stats.metrics import Scored
from fairtrial.stats.scoring import best_threshold, score_of
from fairtrial.workflow.studies import validate_config
from models_support import learnable
from workflow_support import fairtrial as command


def judge_of(metric, data, positive=None, **keys):
    named = metric if isinstance(metric, str) else {"use": "own.py:metric"} | keys
    datasets = [{"path": "t.csv", "target": "y", "positive": positive}]
    config = {"kind": "models", "datasets": datasets, "methods": {"linear": {}}, "metric": named}
    study = validate_config({"studies": {"s": config}}).studies["s"]
    arguments = study, study.datasets[0], data, {"own.py:metric": metric}
    refuse_dataset(*arguments)
    return Judge.of(*arguments)


def labelled(labels):
    """With its target as labels, and a model fitted on those."""
    data = replace(learnable(len(labels)), classes=[str(label).lower() for label in labels])
    y = np.array(labels)[data.target.astype(int)]
    return data, y, LogisticRegression().fit(data.features, y)


def scored_by(judge, data, model):
    columns = pd.Index(map(str.lower, map(str, model.classes_))).get_indexer(data.classes)
    probabilities = model.predict_proba(data.features)[:, columns]
    return judge.focused(Scored(np.arange(data.rows), data.target.astype(int), probabilities, data.weights))


def gini(y_true, y_pred):
    return 2 * sk.roc_auc_score(y_true, y_pred) - 1


@pytest.mark.parametrize(
    ("function", "classes", "higher", "decisions"),
    [
        (gini, 2, True, False),
        (lambda a, b: a[np.argsort(-b)[:20]].mean(), 2, True, False),
        (lambda a, b: spearmanr(a, b)[0], 2, True, False),
        (lambda a, b: spearmanr(a, b)[0], 3, True, True),
        (lambda a, b: np.corrcoef(a, b)[0, 1], 2, True, True),
        (lambda a, b: sk.roc_auc_score(a, b, multi_class="ovr"), 3, True, False),
        (lambda a, b: np.mean(9 * (a > b) + (a < b)), 2, False, True),
        (lambda a, b: np.mean(a == b), 2, True, True),
        (lambda a, p: np.mean((a - p) ** 2), 2, False, False),
        (lambda y, p: np.mean(5 * ((y == 1) & (p == 0)) + ((y == 0) & (p == 1))), 2, False, True),
        (lambda y, p: np.mean(y == p), 2, True, True),
        (lambda y, p: sk.f1_score(y, p), 2, True, True),
        (lambda y, p: p @ (5 * y - 1), 2, True, True),
        (lambda y, y_score: sk.f1_score(y, y_score), 2, True, True),
        (lambda y, y_prob: np.abs(y - y_prob).mean(), 2, False, False),
        (lambda a, b: sk.f1_score(a, b > 0.5), 2, True, True),
        (lambda a, b: sk.f1_score(a, b > 0.2), 2, True, False),
        (lambda a, b: sk.log_loss(a, b), 2, False, False),
        (lambda a, b: ks_2samp(b[a == 1], b[a == 0], method="asymp").statistic, 2, True, False),
        (sk.log_loss, 3, False, False),
        (sk.mean_absolute_error, 2, False, True),
        (sk.make_scorer(gini), 2, True, False),
    ],
)
def test_a_function_shows_its_direction_and_what_it_takes(function, classes, higher, decisions):
    metric = judge_of(function, learnable(classes)).metric
    assert (metric.higher_is_better, metric.decisions) == (higher, decisions)


@pytest.mark.parametrize("function", [lambda truth, prediction: 1, len])
def test_a_function_that_shows_no_direction_is_refused(function):
    with pytest.raises(fairtrial.UserError, match="truth, prediction"):
        judge_of(function, learnable())


def test_a_ranking_metric_scores_the_probabilities_unless_told_otherwise():
    data, y, model = labelled([0, 1])
    x = data.features
    for keys, given in (({}, model.predict_proba(x)[:, 1]), ({"prediction": "class"}, model.predict(x))):
        judge = judge_of(gini, data, **keys)
        assert score_of(judge.metric, scored_by(judge, data, model)) == pytest.approx(gini(y, given))


@pytest.mark.parametrize(
    ("scorer", "labels"),
    [
        (sk.make_scorer(sk.f1_score), [0, 1]),
        (sk.make_scorer(sk.f1_score), [1, 2]),
        (sk.make_scorer(sk.fbeta_score, beta=2, pos_label="a"), ["a", "b"]),
        (sk.make_scorer(sk.average_precision_score, response_method="predict_proba", pos_label="a"), ["a", "b"]),
        (sk.make_scorer(sk.f1_score, labels=["a", "c"], average="macro"), ["a", "b", "c"]),
        (sk.make_scorer(sk.mean_absolute_error, greater_is_better=False), [1, 2, 10]),
        (lambda model, x, y, sample_weight=None: np.average(model.predict(x) == y, weights=sample_weight), ["a", "b"]),
        ("roc_auc", ["a", "b"]),
        ("recall", [False, True]),
        *((name, ["c", "a", "b"]) for name in ("neg_log_loss", "roc_auc_ovr", "f1_macro")),
    ],
)
def test_a_scorer_gives_what_it_does_in_scikit_learn(scorer, labels):
    data, y, model = labelled(labels)
    data.weights = np.random.default_rng(0).random(data.rows)
    judge, expected = judge_of(scorer, data), sk.get_scorer(scorer)(model, data.features, y, sample_weight=data.weights)
    assert judge.metric.higher_is_better
    assert score_of(judge.metric, scored_by(judge, data, model)) == pytest.approx(expected)


@pytest.mark.parametrize(("labels", "positive"), [(["no", "yes"], None), (["a", "b"], "a"), ([1, 2], 2)])
def test_a_scorer_that_names_no_class_is_of_the_positive_one(labels, positive):
    data, y, model = labelled(labels)
    judge = judge_of("precision", data, positive)
    expected = sk.precision_score(y, model.predict(data.features), pos_label=positive or "yes")
    assert score_of(judge.metric, scored_by(judge, data, model)) == pytest.approx(expected)


def test_a_scorer_gets_ordered_classes_in_their_order():
    data, y, model = labelled(levels := ["low", "medium", "high"])
    data.frame_types = {"y": {"dtype": "category", "values": levels, "ordered": True}}
    judge = judge_of(sk.make_scorer(sk.cohen_kappa_score, weights="quadratic"), data)
    expected = sk.cohen_kappa_score(y, model.predict(data.features), labels=levels, weights="quadratic")
    assert score_of(judge.metric, scored_by(judge, data, model)) == pytest.approx(expected)


def test_a_scorer_of_regression_keeps_its_sign():
    data, name = learnable(), "neg_mean_absolute_error"
    model, metric = Ridge().fit(data.features, data.target), judge_of(name, data).metric
    score = score_of(metric, Scored(np.arange(data.rows), data.target, model.predict(data.features)))
    assert (score, metric.sign) == (pytest.approx(sk.get_scorer(name)(model, data.features, data.target)), 1)


@pytest.mark.parametrize("name", ["recall", "precision"])
def test_no_threshold_is_tuned_for_a_metric_that_an_extreme_one_would_satisfy(name):
    data, _, model = labelled([0, 1])
    judge = judge_of(name, data)
    assert best_threshold(judge.metric, scored_by(judge, data, model)) == 0.5


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("metric", ["matthews_corrcoef", "f1_macro", lambda a, b: min(a @ b, len(a) / 3) - (1 - a) @ b])
def test_no_cut_beats_the_threshold_of_an_own_metric(metric, seed):
    rng = np.random.default_rng(seed)
    p = rng.random(30).round(seed % 2 + 1)
    scored = Scored(np.arange(30), (rng.random(30) < p) * 1, np.c_[1 - p, p], positive=seed // 2)
    metric = judge_of(metric, learnable(2)).metric
    best = max(score_of(metric, replace(scored, threshold=cut)) for cut in set(scored.prediction[:, scored.positive]))
    assert score_of(metric, replace(scored, threshold=best_threshold(metric, scored))) >= best


QUICK = {"preset": "models-fair", "preprocessing": ["off"], "trials": 2, "figures": False, "cores": 1}


def per_trial(predictions, score):
    return np.mean([score(rows) for _, rows in predictions.groupby("trial")])


@pytest.mark.slow
def test_a_study_with_own_metrics_class_weights_and_a_short_booster(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=100)})
    frame["y"] = np.where(frame["x"] + rng.logistic(size=100) > 1.8, 1, 2)
    mine = LogisticRegression(class_weight={1: 10})
    methods = {"mine": mine, "tuned": {"use": LogisticRegression(), "grid": {"class_weight": [{1: 10}]}}}
    methods["short"] = {"use": "xgboost", "params": {"iterations": 3, "eta": 0.001, "max_depth": 1}}

    def ranking(y_true, y_pred):
        return 2 * sk.roc_auc_score(y_true, y_pred) - 1

    def check(result, score):
        quoted = result.summary.set_index("method")["mean"]["mine"]
        assert quoted == pytest.approx(per_trial(result.predictions.query("method == 'mine'"), score))

    result = fairtrial.compare(frame, target="y", methods=methods, metric=ranking, **QUICK)
    check(result, lambda rows: gini(rows["truth"] == 1, rows["p_1"]))
    said = result.findings.set_index("kind")["finding"]
    assert "probabilities" in said["metric"] and said["metric"] in capsys.readouterr().out
    assert said["cap of rounds"].startswith("short ")
    for name in ("mine", "tuned"):
        assert result.refit(name).predict_proba(frame)[:, 0].mean() == pytest.approx(0.747, abs=5e-4)

    result = fairtrial.compare(frame, target="y", methods=methods, metric=sk.make_scorer(sk.f1_score), **QUICK)
    check(result, lambda rows: sk.f1_score(rows["truth"], rows["prediction"]))

    frozen = CalibratedClassifierCV(FrozenEstimator(RandomForestClassifier(3).fit(frame[["x"]], frame["y"])))
    with pytest.raises(fairtrial.UserError, match=r"methods\.old: .*FrozenEstimator"):
        fairtrial.compare(frame, target="y", methods={"old": frozen}, **QUICK)


@pytest.mark.slow
def test_the_command_takes_a_scorers_name(tmp_path):
    data = learnable()
    data.table.assign(y=data.target).to_csv(tmp_path / "t.csv", index=False)
    command(
        tmp_path, "compare", "t.csv:y", "--trials", 2, "--methods", "linear", "--metric", "neg_median_absolute_error"
    )
    result = fairtrial.load_study(tmp_path / "results" / "t")
    mine = "method == 'linear' and preprocessing == 'off'"
    error = per_trial(result.predictions.query(mine), lambda rows: (rows["truth"] - rows["prediction"]).abs().median())
    assert result.summary.query(mine)["mean"].item() == pytest.approx(-error)
    assert result.recommendations["method"].item() == "linear"


def test_a_metric_that_takes_no_weights_is_refused_for_a_table_that_has_them():
    data = replace(learnable(), weights=np.ones(200))
    with pytest.raises(UserError, match="cannot take them"):
        judge_of(lambda truth, prediction: np.abs(truth - prediction).mean(), data, better="lower")
