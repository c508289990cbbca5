"""Small tables that invite a confident wrong answer, under the preset that `compare` uses."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from support import PROJECT
from workflow_support import built_once, fairtrial, write_config

pytestmark = pytest.mark.slow

CASES = PROJECT / "tests" / "cases"
NAMES = ["two-categories", "dose", "interaction", "leak-by-missing", "repeated-id", "mostly-zero"]
METHODS = {"mlp": None, "xgboost": {"params": {"eta": 0.1, "max_depth": 3}}}


def study_of(*names, preset="models-fair", **more):
    datasets = [{"path": str(CASES / f"{name}.csv"), "target": "y"} for name in names]
    return {"preset": preset, "datasets": datasets, "methods": METHODS} | more


@pytest.fixture(scope="module")
def finished(tmp_path_factory, worker_id):
    def build(folder):
        grouped = [{"path": str(CASES / "repeated-id.csv"), "target": "y", "group": "trialNo"}]
        studies = {
            "fair": study_of(*NAMES),
            "apart": study_of("two-categories", split={"keep_duplicates_together": False}),
            "grouped": study_of(datasets=grouped, preprocessing="off"),
            "published": study_of("two-categories", preset="models-published"),
        }
        write_config(folder, studies)
        fairtrial(folder, "run", "tables")

    return built_once(tmp_path_factory, worker_id, "cases", build) / "results"


def means(folder):
    summary = pd.read_csv(folder / "summary.csv").query("method != 'constant'")
    return summary.set_index(["dataset", "preprocessing", "method"])["mean"].sort_index()


def findings(folder, dataset):
    return pd.read_csv(folder / "audit_findings.csv").query("dataset == @dataset").set_index("kind")["finding"]


@pytest.mark.parametrize("study", ["fair", "apart"])
def test_two_categories(finished, study):
    table = pd.read_csv(CASES / "two-categories.csv")
    truth = table["y"] == table["y"].max()
    rates = truth.groupby([table["sex"], table["deck"]]).transform("mean")
    assert roc_auc_score(truth, rates) == pytest.approx(0.86, abs=0.005)
    tested = pd.read_parquet(finished / study / "predictions.parquet").query("dataset == 'two-categories'")
    # Five test parts of 80 rows are a little off the whole table's figure, so the true rates are scored on them too.
    best = tested.groupby("trial")["row"].apply(lambda rows: roc_auc_score(truth[rows], rates[rows])).mean()
    for switch in ("off", "on"):
        scores = means(finished / study)["two-categories", switch]
        assert scores.to_dict() == pytest.approx({"xgboost": best, "linear": 0.63}, abs=0.03)
    assert findings(finished / study, "two-categories").index.tolist() == ["natural repeats"]


def test_the_published_preset_keeps_its_steps_and_warns(finished):
    assert means(finished / "published")["two-categories", "on", "xgboost"] < 0.75
    assert "spare_natural_repeats" in findings(finished / "published", "two-categories")["dropped repeats"]


def test_dose(finished):
    assert means(finished / "fair")["dose"].tolist() == pytest.approx([0.87] * 4, abs=0.02)
    assert findings(finished / "fair", "dose").index.tolist() == ["natural repeats"]


def test_leak_by_missing(finished):
    assert "missing cells of 'cancel_reason'" in findings(finished / "fair", "leak-by-missing")["leak"]


def test_repeated_id(finished):
    assert "--group=trialNo" in findings(finished / "fair", "repeated-id")["test"]
    assert means(finished / "fair")["repeated-id"].to_numpy() == pytest.approx(0.5, abs=0.12)
    assert means(finished / "grouped").tolist() == pytest.approx([0.5] * 2, abs=0.12)


def test_mostly_zero(finished):
    assert means(finished / "fair")["mostly-zero"].notna().all()
    parts = pd.read_parquet(finished / "fair/predictions.parquet").query("dataset == 'mostly-zero'").groupby("trial")
    assert parts["truth"].nunique().min() > 1


def test_dated_days_whose_target_is_a_sum(tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "bike-days.csv"
    days = pd.DataFrame({"dteday": pd.date_range("2011-01-01", periods=400), "temp": rng.random(400)})
    days = days.assign(casual=rng.integers(2000, size=400), registered=rng.integers(4000, size=400))
    days.assign(cnt=days["casual"] + days["registered"]).to_csv(file, index=False)
    printed = " ".join(
        fairtrial(tmp_path, "compare", file, "--target", "cnt", "--methods", "linear", "--trials", 3).split()
    )
    assert "rests on 'casual' and 'registered'" in printed
    assert "--time" not in printed  # Its dates tell nothing.
    assert "Nothing stood out" not in (tmp_path / "results/bike-days/report.html").read_text()


def test_interaction(finished):
    advice = pd.read_csv(finished / "fair/recommendations.csv").set_index("dataset").loc["interaction"]
    assert advice[["method", "preprocessing", "may_be_best"]].tolist() == ["xgboost", "off", "xgboost"]
    assert advice["most_lost"] == 0
    gains = pd.read_csv(finished / "fair/preprocessing_gains.csv").set_index(["dataset", "method"])
    assert gains.loc[("interaction", "xgboost"), "verdict"] == "worse"
    dropped = findings(finished / "fair", "interaction")["preprocessing"].split("`drop_unassociated`")[1].split(";")[0]
    assert "'a'" in dropped and "'b'" in dropped


def test_a_leak_is_not_recommended_in_silence(finished):
    reasons = pd.read_csv(finished / "fair/recommendations.csv").set_index("dataset")["reason"]
    assert reasons.index[reasons.str.contains("may be too good")].tolist() == ["leak-by-missing"]
