"""The CSV files, as a user's script reads them."""

import csv
import io

import pandas as pd
import pytest

from analysis_support import made_up
from fairtrial.analysis.tables import csv_text, write_csv_files
from fairtrial.report.sentences import recommendations
from fairtrial.store.layout import Stamp

SUMMARY = {"dataset", "method", "measure", "mean", "sd", "median", "q25", "q75", "trials", "not_ok", "seconds"}
VERDICTS = {"dataset", "measure", "a", "b", "difference", "low", "high", "p_holm", "verdict"}
RUNS = {"dataset", "method", "setting", "trial", "status", "selected", "seconds", "path"}
VARIANT = {"models": {"task", "preprocessing"}, "optimisers": {"architecture"}}
FIGURES = {
    "models": {"best_iteration", "validation_loss", "test_score"},
    "optimisers": {"validation_error", "test_error", "best_epoch", "stop_epoch", "epoch_cap", "work", "engine"},
}


def write(results):
    return write_csv_files(results, recommendations(results))


def assert_promised_columns(folder, kind):
    for name, columns in {"runs": RUNS | FIGURES[kind], "summary": SUMMARY, "verdicts": VERDICTS}.items():
        assert columns | VARIANT[kind] <= set(pd.read_csv(folder / f"{name}.csv"))


@pytest.mark.parametrize(("fixture", "score"), [("model_results", "test_score"), ("optimiser_results", "test_error")])
def test_the_summary_and_the_verdicts_follow_from_the_runs(request, fixture, score):
    results = request.getfixturevalue(fixture)
    assert_promised_columns(results.folder, results.study.kind)
    runs, summary, verdicts = (pd.read_csv(results.folder / f"{name}.csv") for name in ("runs", "summary", "verdicts"))
    assert all((results.folder / path).is_file() for path in runs["path"])
    cell = results.cell
    means = runs[runs["selected"]].groupby([*cell, "method"])[score].agg(lambda scores: scores.to_numpy().mean())
    assert means.isna().any()
    assert summary.set_index([*cell, "method"])["mean"].to_dict() == pytest.approx(means.to_dict(), nan_ok=True)
    assert summary["not_ok"].sum() == (runs["status"] != "ok").sum()
    for row in verdicts.to_dict("records"):
        a, b = (means[(*(row[column] for column in cell), row[side])] for side in "ab")
        assert row["difference"] == pytest.approx(a - b, nan_ok=True)


@pytest.mark.parametrize("fixture", ["model_results", "optimiser_results"])
def test_no_file_holds_a_formula(request, fixture):
    cells = set()
    for path in request.getfixturevalue(fixture).folder.glob("*.csv"):
        cells |= {cell for row in csv.reader(io.StringIO(path.read_text())) for cell in row}
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        *[(name, f"'{name}") for name in ("=1+1", "+cmd", "-1+1", "@SUM(A1)", "\t=1", " =1")],
        *[(name, name) for name in ("<b>", "a_b&c%", "$x$", "../x", 'a,"b"\nc', "-1.5", "größe", "a=1")],
        ("a\r=1", "a\n=1"),
    ],
)
def test_names_stay_text(name, written):
    text = csv_text(pd.DataFrame({"name": [name], "number": [-0.25]}))
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["name", "number"], [written, "-0.25"]]


@pytest.mark.parametrize(("kind", "variant"), [("models", "off"), ("optimisers", "4")])
def test_the_promised_files_outlive_total_failure_and_stale_ones_go(tmp_path, kind, variant):
    stamp = Stamp(tmp_path / ".stamps" / "tables.json")
    stamp.write(
        "first", write(made_up(tmp_path, kind, {("d", variant): {"a": ["failed"] * 2, "b": ["timeout"] * 2}})), {}
    )
    assert_promised_columns(tmp_path, kind)
    assert pd.read_csv(tmp_path / "failures.csv")["status"].tolist() == ["failed", "failed", "timeout", "timeout"]
    files = write(made_up(tmp_path, kind, {("d", variant): {"a": [0.5]}}))
    stamp.write("later", files, {})
    assert_promised_columns(tmp_path, kind)
    assert set(files) == set(tmp_path.glob("*.csv"))
    assert tmp_path / "failures.csv" not in files
