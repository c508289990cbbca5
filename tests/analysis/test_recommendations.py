"""Verdicts and recommendations from runs that hold their test predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis_support import made_up
from fairtrial.stats.choice import choose
from fairtrial.stats.estimate import Estimate
from workflow_support import built_once, fairtrial, write_config

RIDGE = {"use": "sklearn.linear_model.Ridge"}


def chosen(means, error, simplest=(), sign=1):
    def difference(a, b):
        return Estimate(means[a] - means[b], error, 100)

    def verdict_of(a, b):
        return "better" if sign * difference(a, b).mean > 3 * error else "undecided"

    return choose(means, difference, 0.01, sign, verdict_of, simplest)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_best_mean_is_chosen_with_a_bound_that_is_rounded_up(sign):
    choice = chosen({"linear": 0.5 * sign, "mlp": 0.68 * sign, "xgboost": 0.69 * sign}, 0.019, ["linear", "mlp"], sign)
    assert (choice.method, choice.may_be_best) == ("xgboost", ["xgboost", "mlp"])
    assert choice.most_lost == pytest.approx(stats.t.isf(0.05 / 3, 100) * 0.019 - 0.01)
    assert choice.reason == "It is better than linear. mlp may be as good, and is at most 0.031 better."


@pytest.mark.parametrize(("error", "method"), [(0.003, "linear"), (0.005, "mlp"), (0.0005, "mlp")])
def test_the_simpler_is_chosen_only_if_it_may_be_best_and_its_loss_is_within_the_margin(error, method):
    assert chosen({"linear": 0.698, "mlp": 0.7}, error, ["linear"]).method == method


def test_a_rival_that_is_ruled_out_by_a_hair_is_told_apart_from_a_loser():
    means = {"a": 0.944, "b": 0.94}

    def reason(verdict):
        choice = choose(means, lambda a, b: Estimate(means[a] - means[b], 0.0005, 100), 0.01, 1, lambda *_: verdict)
        assert choice.may_be_best == ["a"]
        return choice.reason

    assert ["margin" in reason(verdict) for verdict in ("equivalent", "better", "undecided")] == [True, False, False]


def test_what_cannot_be_tested_rules_nothing_out():
    choice = chosen({"a": 0.1, "b": 0.9}, np.nan, ["a"])
    assert (choice.method, choice.may_be_best, choice.most_lost) == ("b", ["b", "a"], np.inf)


def test_no_method_with_a_score(tmp_path):
    results = made_up(tmp_path, "models", {("d", "off"): {"a": [0.5, "failed"], "b": ["failed", 0.5]}})
    (row,) = results.analysis.recommendations.to_dict("records")
    assert (row["method"], row["may_be_best"]) == ("", "")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, worker_id):
    def build(folder):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.lognormal(size=(300, 3)), columns=list("abc"))
        table = table.assign(y=np.sqrt(table["a"]) + 2 * np.sqrt(table["b"]) + 0.1 * table["b"] + rng.normal(size=300))
        table.to_csv(folder / "all.csv", index=False)
        pd.concat([table] * 4).to_csv(folder / "copied.csv", index=False)
        methods = {"full": RIDGE, "lean": RIDGE | {"drop": ["b"]}, "broken": RIDGE | {"params": {"alpha": 1e9}}}
        study = {"kind": "models", "metric": "mae", "methods": methods, "trials": 4, "preprocessing": "off"}
        study |= {"datasets": [{"path": "all.csv", "target": "y"}]}
        fixed = study | {"split": {"shuffle": False}}
        studies = {
            "fixed": fixed,
            "once": fixed | {"trials": 1},
            "old": fixed | {"verdict_test": "corrected-t"},
            "both": study | {"preprocessing": ["off", "on"], "trials": 7},
            "copied": study | {"datasets": [*study["datasets"], {"path": "copied.csv", "target": "y"}]},
        }
        write_config(folder, studies)
        fairtrial(folder, "run", "tables")

    return built_once(tmp_path_factory, worker_id, "recommendations", build) / "results"


def pair(folder):
    return pd.read_csv(folder / "verdicts.csv").query("a == 'full' and b == 'lean'")


def test_a_fit_repeated_on_one_test_set_is_as_unsure_as_its_rows(finished):
    predictions = pd.read_parquet(finished / "fixed/predictions.parquet").query("trial == 0")
    errors = (predictions["truth"] - predictions["prediction"]).abs().groupby(predictions["method"]).apply(np.array)
    paired = stats.ttest_rel(errors["full"], errors["lean"]).confidence_interval()
    for study in ("fixed", "once"):
        (row,) = pair(finished / study).itertuples()
        assert row.difference == pytest.approx(np.mean(paired))
        assert row.low <= paired.low < paired.high <= row.high, "long tails cost degrees of freedom"
        assert row.high == pytest.approx(pair(finished / "once")["high"].item())
        assert row.note.endswith("Speaks of the models fitted to these training rows.")
    (old,) = pair(finished / "old").itertuples()
    assert (old.test, old.high - old.low) == ("corrected-t", pytest.approx(0, abs=1e-9))


def test_copied_rows_add_no_certainty(finished):
    rows = pair(finished / "copied").set_index("dataset")
    widths = rows["high"] - rows["low"]
    assert widths["copied"] > 0.7 * widths["all"], "four times as many new rows would halve it"


def test_the_interval_beside_a_verdict_agrees_with_it(finished):
    rows = pd.concat(pd.read_csv(path) for path in finished.glob("*/verdicts.csv")).query("verdict != 'equivalent'")
    assert {"undecided", "better"} <= set(rows["verdict"])
    assert ((rows["low_adjusted"] * rows["high_adjusted"] > 0) == (rows["verdict"] != "undecided")).all()


def test_each_trial_chooses_its_own_preprocessing(finished):
    (row,) = pd.read_csv(finished / "both/recommendations.csv").itertuples()
    runs = pd.read_csv(finished / "both/runs.csv").query("method == @row.method")
    picked = runs.loc[runs.groupby("trial")["validation_metric"].idxmin()]
    assert picked["preprocessing"].nunique() == 2
    assert (row.preprocessing, row.score) == (
        picked["preprocessing"].mode()[0],
        pytest.approx(picked["test_metric"].mean()),
    )
