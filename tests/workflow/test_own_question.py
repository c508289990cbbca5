"""The user's metric, split and pipeline, through the whole workflow, against plain scikit-learn."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from fairtrial import load_run
from fairtrial.cli.main import main
from workflow_support import built_once, fairtrial, write_config, write_table

pytestmark = pytest.mark.slow

OWN = """
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

columns = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
pipeline = Pipeline([("columns", columns), ("model", LogisticRegression())])


class Constant:
    def __init__(self, quantile=0.5, unused=None):
        self.quantile = quantile

    def fit(self, x, y, sample_weight=None):
        self.value = np.mean(y) if self.quantile == "mean" else np.quantile(y, self.quantile)

    def predict(self, x):
        return np.full(len(x), self.value)


def cost(truth, prediction, sample_weight=None):
    return np.average(9 * (truth > prediction) + (truth < prediction), weights=sample_weight)


def by_name(truth, prediction, sample_weight=None):
    return np.mean((truth == "k0") & (prediction != "k0"))
"""
CHURN = {
    "kind": "models",
    "metric": "f1",
    "trials": 4,
    "split": {"folds": 4},
    "datasets": [{"path": "churn.csv", "target": "y", "positive": "k0", "weight": "w"}],
    "methods": {
        "prod": {"use": "own.py:pipeline", "input": "frame", "grid": {"model__C": [0.001, 1]}},
        "linear": {},
        "lean": {"use": "linear", "drop": ["a"]},
    },
}
SALES = {
    "kind": "models",
    "metric": "mae",
    "trials": 5,
    "preprocessing": "off",
    "datasets": [{"path": "sales.csv", "target": "y", "time": "day", "gap": "3d"}],
    "methods": {
        "tuned": {"use": "own.py:Constant", "grid": {"quantile": [0.5, "mean"], "unused": [1, 2]}},
        "mean": {"use": "own.py:Constant", "params": {"quantile": "mean"}},
    },
}


def write_project(folder, **studies):
    rng = np.random.default_rng(0)
    churn = write_table(folder / "churn.csv", rows=300, classes=2).assign(w=rng.integers(1, 4, 300))
    churn.loc[[5, 6], "y"] = None  # so that a row's place in the file is not its number in the dataset
    churn.to_csv(folder / "churn.csv", index=False)
    days = pd.date_range("2024-01-01", periods=3000).strftime("%d/%m/%Y")
    sales = pd.DataFrame({"day": days, "x": rng.normal(size=3000), "y": rng.lognormal(3, 1, 3000).round(1)})
    sales.sample(frac=1, random_state=0).to_csv(folder / "sales.csv", index=False)
    (folder / "own.py").write_text(OWN)
    write_config(folder, studies)
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory, worker_id):
    def build(folder):
        (folder / "printed.txt").write_text(fairtrial(write_project(folder, churn=CHURN, sales=SALES), "run"))

    return built_once(tmp_path_factory, worker_id, "own-question", build)


def table(folder, name):
    path = folder / "results" / name
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


def printed_by(folder):
    return " ".join((folder / "printed.txt").read_text().split())


def test_the_metric_chooses_the_setting_and_the_verdict_follows_its_direction(finished):
    runs, (verdict,) = table(finished, "sales/runs.csv"), table(finished, "sales/verdicts.csv").itertuples()
    assert set(runs.query("selected and method == 'tuned'")["setting"]) == {"quantile=0.5,unused=1"}
    assert (verdict.measure, verdict.a, verdict.b, verdict.verdict) == ("mae", "tuned", "mean", "better")
    means = table(finished, "sales/summary.csv").set_index("method")["mean"]
    assert verdict.difference == pytest.approx(means["tuned"] - means["mean"])
    assert verdict.margin == pytest.approx(0.01 * means[["tuned", "mean"]].mean())
    assert (runs["test_score"] <= 0).all(), "which is still R²"
    assert "Test MAE over 5 trials; lower is better" in (finished / "results/sales/report.html").read_text()


def test_predictions_name_the_files_rows_and_windows_follow_the_dates(finished):
    sales, predictions = pd.read_csv(finished / "sales.csv"), table(finished, "sales/predictions.parquet")
    np.testing.assert_array_equal(predictions["truth"], sales["y"][predictions["row"]])
    days = pd.to_datetime(sales["day"], dayfirst=True)
    for trial, own in predictions.query("method == 'mean'").groupby("trial"):
        assert (days[own["row"]].min() - days.min()).days == 1500 + 300 * trial
        past = sales["y"][days.sort_values().index][: 1500 + 300 * trial - 3]
        assert own["prediction"].iloc[0] == pytest.approx(past[: round(0.8 * len(past)) - 3].mean())


def test_weighted_f1_of_the_named_class_at_a_threshold_from_validation_rows(finished):
    churn, runs = pd.read_csv(finished / "churn.csv"), table(finished, "churn/runs.csv").query("selected")
    predictions = table(finished, "churn/predictions.parquet").groupby(["preprocessing", "method", "trial"])
    for run in runs.itertuples():
        own = predictions.get_group((run.preprocessing, run.method, run.trial))
        truth, weights = churn["y"][own["row"]], churn["w"][own["row"]]
        assert (own["prediction"] == "k0").tolist() == (own["p_k0"] >= run.threshold).tolist()
        assert run.test_metric == pytest.approx(
            metrics.f1_score(truth, own["prediction"], pos_label="k0", sample_weight=weights)
        )
        assert run.test_score == pytest.approx(metrics.roc_auc_score(truth, own["p_k1"], sample_weight=weights))
        arrays = load_run(finished / "results/churn" / run.path).arrays
        precision, recall, _ = metrics.precision_recall_curve(
            arrays["validation_truth"] == 0,
            arrays["validation_prediction"][:, 0],
            sample_weight=arrays["validation_weights"],
        )
        assert run.validation_metric == pytest.approx(
            np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
        )


def test_a_frame_trains_once_for_both_variants_and_drop_changes_only_the_columns(finished):
    runs = table(finished, "churn/runs.csv")
    assert "churn: 24 of 24 runs done (24 ok)" in printed_by(finished)
    assert runs.query("method == 'prod'").groupby("path")["preprocessing"].agg(set).tolist() == [{"off", "on"}] * 8
    lean, whole = (
        load_run(finished / "results/churn" / runs.query("method == @name")["path"].iloc[0])
        for name in ("lean", "linear")
    )
    assert {term["term"].split("=")[0] for term in lean.details["coefficients"]} == {"(intercept)", "b", "c", "colour"}
    np.testing.assert_array_equal(lean.arrays["test_rows"], whole.arrays["test_rows"])


def test_an_idle_axis_reaches_the_terminal_and_unequal_tuning_the_findings(finished):
    assert "'unused' of tuned" in printed_by(finished)
    assert "'quantile' of tuned" not in printed_by(finished)
    findings = " ".join(table(finished, "sales/audit_findings.csv")["finding"])
    assert "Tuning is unequal (4 settings for tuned, 1 for mean)" in findings


def test_another_metric_trains_nothing_and_an_edit_to_your_own_is_seen(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    (folder / "cost.py").write_text(OWN)
    own = {"regression": "rmsle", "classification": {"use": "cost.py:cost", "better": "lower"}}
    write_config(folder, {"churn": CHURN | {"metric": own}, "sales": SALES | {"metric": "rmse"}})
    for price in (9, 3):
        (folder / "cost.py").write_text(OWN.replace("9 *", f"{price} *"))
        assert fairtrial(folder, "run", "tables").count("; 0 trained now") == 2
        rows = table(folder, "churn/predictions.parquet").query(
            "method == 'linear' and preprocessing == 'on' and trial == 0"
        )
        costs = price * ((rows["truth"] == "k0") & (rows["prediction"] != "k0")) + (
            (rows["truth"] != "k0") & (rows["prediction"] == "k0")
        )
        run = table(folder, "churn/runs.csv").query("method == 'linear' and preprocessing == 'on'").iloc[0]
        assert run["test_metric"] == pytest.approx(np.average(costs, weights=rows["weight"]))
        assert run["threshold"] < 0.5
    assert "mean" in table(folder, "sales/runs.csv").query("selected and method == 'tuned'")["setting"].iloc[-1]


def test_own_folds_and_a_test_file_whose_edit_is_seen(tmp_path):
    whole = write_table(tmp_path / "folded.csv", rows=150).assign(fold=list("abc") * 50)
    whole.to_csv(tmp_path / "folded.csv", index=False)
    whole[:100].drop(columns="fold").to_csv(tmp_path / "train.csv", index=False)
    datasets = [
        {"path": "folded.csv", "target": "y", "fold": "fold"},
        {"path": "train.csv", "target": "y", "test": "held.csv"},
    ]
    study = {"kind": "models", "trials": 2, "preprocessing": "off", "datasets": datasets, "methods": {"linear": {}}}
    write_config(tmp_path, {"s": study})
    for held, trained in ((whole[100:], 5), (whole[110:], 2)):
        held[held.columns[::-1]].to_csv(tmp_path / "held.csv", index=False)
        assert f"5 of 5 runs done (5 ok); {trained} trained now" in fairtrial(tmp_path, "run", "tables")
        predictions = table(tmp_path, "s/predictions.parquet").query("method == 'linear'")
        assert predictions.query("dataset == 'folded' and trial == 1")["row"].tolist() == list(range(1, 150, 3))
        tested = predictions.query("dataset == 'train' and trial == 1")
        assert (tested["row"].tolist(), tested["truth"].tolist()) == (list(range(len(held))), held["y"].tolist())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metric": "mae"}, "is one of classification, but the metric mae is for regression"),
        ({"metric": "roc"}, "should be one of r2, rmse"),
        ({"metric": {"use": "own.py:by_name", "better": "lower"}}, "1 for the positive one"),
        ({"metric": {"use": "own.py:cost", "better": "higher"}}, "although higher is said to be better"),
        ({"trials": 6}, "a multiple of 4, such as 8"),
        ({"weight": "w"}, "weight: unknown key.\n"),
        ({"datasets": [{"path": "churn.csv", "target": "y", "positive": "Yes"}]}, "one of the classes: 'k0', 'k1'"),
        ({"datasets": [{"path": "churn.csv", "target": "y", "panel": "colour"}]}, "`panel` needs `time`"),
        ({"datasets": [{"path": "churn.csv", "target": "y", "gap": "7d"}]}, "`gap` needs `time`"),
        ({"methods": {"linear": {"drop": ["color"]}}}, "'color', which is no column. The nearest is 'colour'"),
        ({"methods": {"mlp": {"input": "frame"}}}, "takes no frame"),
    ],
)
def test_what_cannot_work_is_refused_beforehand(tmp_path, monkeypatch, capsys, changes, message):
    monkeypatch.chdir(write_project(tmp_path, churn=CHURN | changes))
    assert main(["plan"]) == 1
    assert message in capsys.readouterr().err


def test_a_method_without_weights_is_refused_by_name(tmp_path):
    write_project(tmp_path, churn=CHURN | {"methods": {"near": {"use": "sklearn.neighbors.KNeighborsClassifier"}}})
    assert "methods.near: it takes no `sample_weight`" in fairtrial(tmp_path, "run", succeeds=False)


def test_a_param_that_names_columns_is_pointed_to_frames(tmp_path, monkeypatch, capsys):
    light = {"use": "lightgbm.LGBMClassifier", "params": {"categorical_column": [3]}}
    monkeypatch.chdir(
        write_project(tmp_path, churn=CHURN | {"methods": {"array": light, "frame": light | {"input": "frame"}}})
    )
    assert main(["plan"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "The param 'categorical_column' of array names columns" in printed
    assert "of frame names" not in printed


def test_pytorch_is_seeded_even_if_it_is_imported_late(tmp_path):
    pytest.importorskip("torch")
    model = "class Net:\n    def fit(self, x, y):\n        import torch\n        self.slope = float(torch.randn(1))\n"
    (tmp_path / "net.py").write_text(model + "    def predict(self, x):\n        return self.slope * x[:, 0]\n")
    study = {
        "kind": "models",
        "trials": 3,
        "datasets": [{"sklearn": "diabetes"}],
        "methods": {"net": {"use": "net.py:Net"}},
    }
    write_config(tmp_path, {"s": study | {"preprocessing": "off"}})
    scores = []
    for cores in (1, 2):
        fairtrial(tmp_path, "run", "tables", "--cores", cores, "--config", "retrain=all")
        scores.append(table(tmp_path, "s/runs.csv")["test_score"].tolist())
    assert scores[0] == scores[1]
