"""A refit chooses as the study did, fits as a run does, and gives an estimator that scikit-learn can use."""

import copy
import io
import pickle
import shutil
from contextlib import ExitStack, chdir
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import cross_val_score

import fairtrial
from fairtrial.cli.main import main
from fairtrial.models.choices import read_choices
from fairtrial.models.saving import FORMAT
from fairtrial.tables.splitters import Split
from fairtrial.workflow import refitting
from support import PROJECT

PRICES, KINDS = "<b>prices</b> a_b&c%", "../kinds"


def table_of(results, dataset):
    return pd.read_csv(results.folder.parents[1] / ("prices.csv" if dataset == PRICES else "kinds.csv"))


def unfitted(results, dataset, method, **member):
    """In this process, which is quicker than a worker. `member` replaces what the study chose."""
    choices = read_choices(results.folder)
    choices["datasets"][dataset]["methods"][method]["members"][0] |= member
    with ExitStack() as imports, chdir(results.folder.parents[1]):
        return refitting._unfitted(results.folder, choices, dataset, method, results.dataset(dataset), imports)


def refitted(results, dataset, method, **member):
    return unfitted(results, dataset, method, **member)._fit_dataset(results.dataset(dataset))


@pytest.mark.parametrize("method", ["linear", "xgboost", "mlp"])
@pytest.mark.parametrize("dataset", [PRICES, KINDS])
def test_given_a_trials_rows_setting_and_seed_it_repeats_that_run(model_results, dataset, method):
    runs, table = model_results.runs, table_of(model_results, dataset)
    for row in runs[(runs["dataset"] == dataset) & (runs["method"] == method) & (runs["trial"] == 2)].itertuples():
        run, split = (
            model_results.run(row.path),
            Split.load(model_results.folder / model_results.files.datasets[dataset].splits[2]),
        )
        model = unfitted(model_results, dataset, method, run=row.path, length=run.figures["best_iteration"])
        model = pickle.loads(pickle.dumps(model._fit_dataset(model_results.dataset(dataset), split.train)))
        predict = model.predict if dataset == PRICES else model.predict_proba
        np.testing.assert_allclose(predict(table.iloc[split.test]), run.arrays["test_prediction"], rtol=1e-12)


def test_it_takes_the_setting_of_best_mean_validation_score_and_the_median_length(model_results):
    folder = model_results.folder
    runs, result = pd.read_csv(folder / "runs.csv"), fairtrial.load_study(folder)
    for advice in result.recommendations.itertuples():
        choices = read_choices(folder)["datasets"][advice.dataset]
        assert choices["recommended"] == advice.method
        assert choices["methods"][advice.method]["members"][0]["preprocessing"] == advice.preprocessing
        for method in ("xgboost", "mlp"):
            own = runs[(runs["dataset"] == advice.dataset) & (runs["method"] == method)]
            own = own[own["preprocessing"] == advice.preprocessing] if method == advice.method else own
            settings = own.groupby(["preprocessing", "setting"])
            (member,) = choices["methods"][method]["members"]
            best = settings["validation_loss"].mean().idxmin()
            assert (member["preprocessing"], member["setting"]) == best
            assert abs(member["length"] - settings["best_iteration"].median()[best]) <= 0.5


def test_on_all_rows_the_linear_model_is_scikit_learns(model_results):
    runs, table = model_results.runs, table_of(model_results, PRICES)
    path = runs.query("dataset == @PRICES and method == 'linear' and preprocessing == 'off'")["path"].iloc[0]
    x = table.drop(columns="y").assign(colour=table["colour"].astype("category").cat.codes)
    model = refitted(model_results, PRICES, "linear", run=path)
    np.testing.assert_allclose(model.predict(table), LinearRegression().fit(x, table["y"]).predict(x))
    weights = np.arange(len(table)) % 3
    weighted = clone(model).fit(table, table["y"], sample_weight=weights)
    np.testing.assert_allclose(weighted.predict(table), LinearRegression().fit(x, table["y"], weights).predict(x))
    assert model.score(table, table["y"]) == r2_score(table["y"], model.predict(table))


def test_scikit_learns_tools_take_it(model_results):
    model, table = refitted(model_results, KINDS, "linear"), table_of(model_results, KINDS)
    x, y = table.drop(columns="y"), table["y"]
    assert model.classes_.tolist() == ["k0", "k1"]
    assert model.score(x, y) == np.mean(model.predict(x) == y) > 0.6
    assert roc_auc_score(y, model.predict_proba(x)[:, 1]) > 0.7
    np.testing.assert_array_equal(model.predict_proba(x.to_numpy()), model.predict_proba(table.iloc[:, ::-1]))
    importances = permutation_importance(model, table, y, n_repeats=2, random_state=0).importances_mean
    assert (table.columns[importances.argmax()], importances[-1]) == ("a", 0)
    np.random.seed(5)
    state = np.random.get_state()[1].copy()
    assert cross_val_score(model, x, y, cv=3, scoring="roc_auc").mean() > 0.7
    np.testing.assert_array_equal(np.random.get_state()[1], state)
    with pytest.raises(NotFittedError):
        clone(model).predict(x)
    with pytest.raises(ValueError, match="'b'"):
        model.predict(x.drop(columns="b"))
    with pytest.warns(UserWarning, match="mauve"):
        unseen = model.predict_proba(x.assign(colour="mauve"))
    np.testing.assert_array_equal(unseen, model.predict_proba(x.assign(colour=None)))


def test_a_threshold_of_the_metric_decides_the_class(model_results):
    model, table = refitted(model_results, KINDS, "linear"), table_of(model_results, KINDS)
    model.recipe = replace(model.recipe, positive="k0", threshold=0.2)
    np.testing.assert_array_equal(model.predict(table) == "k0", model.predict_proba(table)[:, 0] >= 0.2)


def test_the_file_says_its_format_and_libraries(model_results):
    model = refitted(model_results, KINDS, "xgboost")
    state = model.__getstate__()
    assert state["format"] == FORMAT
    assert {"fairtrial", "python", "numpy", "scikit-learn"} < set(state["libraries"])
    assert any(name.startswith("xgboost") for name in state["libraries"])
    with pytest.warns(UserWarning, match=r"numpy 0\.1"):
        copy.copy(model).__setstate__(state | {"libraries": state["libraries"] | {"numpy": "0.1"}})
    for later in ({"format": FORMAT + 1}, {"has_own_code": True, "libraries": {"python": "3.1.0"}}):
        with pytest.raises(fairtrial.UserError):
            model.__setstate__(state | later)


def test_predict_writes_a_row_for_each_row(model_results, tmp_path, capsys, monkeypatch):
    model, table = refitted(model_results, KINDS, "linear"), table_of(model_results, KINDS)
    monkeypatch.chdir(tmp_path)
    joblib.dump(model, "model.joblib")
    table.iloc[:, ::-1].drop(columns="y").assign(extra="x").to_excel("new.xlsx", index=False)
    assert main(["predict", "model.joblib", "new.xlsx"]) == 0
    written = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(written) == ["prediction", "p_k0", "p_k1"]
    assert written["prediction"].tolist() == model.predict(table).tolist()
    np.testing.assert_allclose(written[["p_k0", "p_k1"]], model.predict_proba(table))
    before = (tmp_path / "new.xlsx").read_bytes()
    for words in (
        ["new.xlsx", "model.joblib"],
        ["none.joblib", "new.xlsx"],
        ["model.joblib", "new.xlsx", "--to", "new.xlsx"],
    ):
        assert main(["predict", *words]) == 1
    assert (tmp_path / "new.xlsx").read_bytes() == before


def test_what_cannot_be_refitted_is_refused(model_results, tmp_path):
    result = fairtrial.load_study(model_results.folder)
    for keys, named in [({}, KINDS), ({"dataset": "x"}, KINDS), ({"dataset": KINDS, "method": "x"}, "xgboost")]:
        with pytest.raises(fairtrial.UserError, match=named):
            result.refit(**keys)
    with pytest.raises(fairtrial.UserError, match="every trial"):
        result.refit("=1+1", PRICES)
    shutil.copy(model_results.folder.parents[1] / "flaky.py", tmp_path)
    choices = read_choices(model_results.folder)
    run = model_results.run(choices["datasets"][KINDS]["methods"]["=1+1"]["members"][0]["run"])
    with chdir(tmp_path):
        assert refitting._unchanged_target(model_results.folder, choices, run, "classification")[0] == "flaky.py:Steady"
        with open("flaky.py", "a") as source:  # noqa: PTH123
            source.write("Steady.C = 2\n")
        with pytest.raises(fairtrial.UserError, match="changed"):
            refitting._unchanged_target(model_results.folder, choices, run, "classification")


def test_a_study_opens_with_its_names_as_they_were_given(model_results):
    result = fairtrial.load_study(model_results.folder)
    assert set(result.summary["method"]) == set(result.predictions["method"]) == {"linear", "xgboost", "mlp", "=1+1"}
    assert set(result.verdicts["dataset"]) == set(result.recommendations["dataset"]) == {PRICES, KINDS}
    assert result.report.is_file()
    assert "<b>" not in result._repr_html_() and PRICES in repr(result)
    with pytest.raises(fairtrial.UserError, match="results/models"):
        fairtrial.load_study(model_results.folder.parent)


@pytest.mark.parametrize("study", ["models", "optimisers"])
def test_a_folder_of_the_first_release_says_what_it_lacks(study):
    result = fairtrial.load_study(PROJECT / "tests" / "releases" / "1" / "results" / study)
    with pytest.warns(UserWarning, match="recommendations"):
        assert result.recommendations.empty
    with pytest.raises(fairtrial.UserError, match="run the study again"):
        result.refit()
