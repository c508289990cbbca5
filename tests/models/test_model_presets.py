import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fairtrial.models.methods.mlp import choose_width
from fairtrial.workflow.studies import validate_config
from support import REAL_DATA, needs_real_data
from workflow_support import fairtrial, load_results, write_config, write_table

# Around the article's figures and a re-run with scikit-learn and XGBoost.
EXPECTED_SCORES = {
    "abalone": {"linear": (0.46, 0.56), "xgboost": (0.47, 0.60), "mlp": (0.51, 0.63)},
    "bank-marketing": {"linear": (0.81, 0.845), "xgboost": (0.865, 0.895), "mlp": (0.85, 0.88)},
}


def preset(name):
    return validate_config({"preset": name}).studies[name]


def trained(folder, study, **shared):
    write_config(folder, {"study": study}, **shared)
    fairtrial(folder, "run", "train", "--cores", 2)
    return load_results(folder, "study")


@pytest.mark.parametrize("name", ["models-published", "models-examples", "models-fair"])
def test_both_rivals_get_six_settings(name):
    study = preset(name)
    counts = {method: len(study.settings(method)) for method in study.trained}
    assert counts == {"linear": 1, "mlp": 6, "xgboost": 6}


FAIR = preset("models-fair")
MOST_TRAINING_ROWS = round(FAIR.split.max_rows * FAIR.split.fractions[0])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(10, MOST_TRAINING_ROWS), st.integers(1, 500), st.integers(1, 10))
@example(MOST_TRAINING_ROWS, 1, 1)
def test_the_fair_mlp_settings_are_six_different_networks(rows, features, outputs):
    networks = {
        (params["layers"], choose_width(rows, features, outputs, params["layers"], params["opp"], params["min_width"]))
        for params in FAIR.settings("mlp").values()
    }
    assert len(networks) == 6
    assert min(width for _, width in networks) >= 16


@pytest.mark.slow
def test_other_test_rows_change_no_choice(tmp_path):
    table = write_table(tmp_path / "table.csv", rows=300)
    study = {"preset": "models-fair", "trials": 1, "datasets": [{"path": "table.csv", "target": "y"}]}
    first = trained(tmp_path, study)
    before, test_rows = first.runs, first.split("table", 0).test

    table.loc[test_rows, ["a", "b", "c", "y"]] = np.random.default_rng(0).normal(20, 50, (len(test_rows), 4)).round(3)
    table.loc[test_rows, "colour"] = "amber"
    table.to_csv(tmp_path / "table.csv", index=False)
    second = trained(tmp_path, study)

    assert np.array_equal(second.split("table", 0).test, test_rows)
    choices = ["preprocessing", "method", "setting", "status", "selected", "best_iteration", "validation_loss"]
    pd.testing.assert_frame_equal(before[choices], second.runs[choices], check_exact=True)
    assert (before["status"] == "ok").all()
    assert (before["test_score"] != second.runs["test_score"]).all()


@pytest.mark.slow
@needs_real_data
def test_the_worked_examples_come_out_as_published(tmp_path):
    runs = trained(tmp_path, {"preset": "models-examples"}, mirror=str(REAL_DATA)).runs
    assert list(runs["status"]) == ["ok"] * 78
    scores = runs[runs["selected"]].groupby(["dataset", "method"])["test_score"].mean()
    for dataset, ranges in EXPECTED_SCORES.items():
        for method, (low, high) in ranges.items():
            assert low <= scores[dataset, method] <= high, (dataset, method)
    assert (scores["abalone"].idxmax(), scores["bank-marketing"].idxmax()) == ("mlp", "xgboost")
