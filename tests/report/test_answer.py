"""The first screen, and the sections that back it, for studies with chosen scores."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from analysis_support import fit, made_up, plain_dataset
from fairtrial.analysis.results import best_setting
from fairtrial.kinds import presenter_of
from fairtrial.models.prepared import Prepared
from fairtrial.models.report import presenter as sections
from fairtrial.models.report import words
from fairtrial.report.page import blocks as show
from fairtrial.report.page.answer import answer
from fairtrial.report.page.blocks import Cards, Picks, Section, Table, Terms, Text
from fairtrial.report.page.datasets import verdict_changes
from fairtrial.report.page.downloads import table_csv
from fairtrial.report.page.terms import Glossary
from fairtrial.stats.metrics import METRICS

NOISE = np.array([0.001, -0.002, 0.0, 0.003, -0.002])


def within(blocks, kind):
    for block in blocks:
        if isinstance(block, kind):
            yield block
        if isinstance(block, Section):
            yield from within(block.blocks, kind)


def texts_of(table):
    return [[cell.text for cell in row] for row in table.rows]


def test_many_datasets_each_get_their_method_and_only_a_leaky_one_a_caution(tmp_path):
    leaky = plain_dataset()
    leaky.table["z"] = leaky.target
    cells = {
        (f"d{number}", "off"): {"a": 0.5 + NOISE, "b": [0.7 if number % 2 else 0.3] * 5} for number in range(3)
    } | {("none", "off"): {"a": ["failed"] * 5, "b": ["failed"] * 5}}
    blocks = answer(presenter := presenter_of(made_up(tmp_path, "models", cells, {"d2": leaky})), Glossary(presenter))
    (picks,), (table,), (cards,) = (within(blocks, kind) for kind in (Picks, Table, Cards))
    assert {method: [cell.dataset for cell in own] for method, own in picks.places.items()} == {
        "a": ["d0", "d2"],
        "b": ["d1"],
        "": ["none"],
    }
    assert [row[1].method for row in table.rows] == ["a", "b", "a", None]
    assert [card.dataset for card in cards.cards if card.cautions] == ["d2"]
    (warnings,) = within(blocks, show.Bullets)
    assert any(item.startswith("d2: 'z'") for item in warnings.items)


def test_the_winning_setting_is_the_best_on_validation_rows_that_never_failed():
    runs = pd.DataFrame(
        [
            *[("a", "often", "ok", cost) for cost in (1, 1, 9)],
            *[("a", "steady", "ok", 2)] * 3,
            *[("a", "frail", status, 0) for status in ("ok", "ok", "diverged")],
        ],
        columns=["method", "setting", "status", "cost"],
    )
    assert set(best_setting(runs.assign(second_cost=np.nan), ["setting"])["setting"]) == {"steady"}


def test_a_term_is_explained_once_where_it_first_stands_in_the_open(tmp_path):
    results = made_up(tmp_path, "models", {("d", "on"): {"mlp": [0.5], "modern-mlp": [0.6]}})
    folded = Section("fold", [Text("mlp")], folded=True)
    parts = [Section("", [Text(text)]) for text in ("modern-mlp in Trials", "mlp, a trial and R²")]
    explained = Glossary(presenter_of(results)).explained([folded, *parts])
    assert [list(each.meanings) for each in within(explained, Terms)] == [["modern-mlp", "trial"], ["mlp", "R²"]]


def test_every_built_in_and_metric_has_its_explanation(tmp_path):
    for kind in ("models", "optimisers"):
        results = made_up(tmp_path / kind, kind, {("d", "on"): {"a": [0.5]}})
        assert set(results.study.built_ins) <= set(presenter_of(results).terms())
    assert set(words.MEANINGS) == set(METRICS)


def test_preprocessing_gets_verdicts_and_its_columns_are_counted_over_the_splits(tmp_path):
    off = dict.fromkeys("abcd", 0.5 + NOISE)
    on = {"a": [0.7] * 5, "b": [0.3] * 5, "c": [0.5] * 5, "d": 0.5 + 50 * NOISE}
    results = made_up(tmp_path, "models", {("x", "off"): off, ("x", "on"): on})
    prepared, paths = Prepared.load(Path(results.files.datasets["x"].prepared["on"][0])), []
    for number, columns in enumerate([["x", "z"], ["z"], []]):
        record = [{"step": "reduce_skew", "text": "", "features": columns}] * bool(columns)
        replace(prepared, record=record).save(path := tmp_path / f"{number}.npz")
        paths.append(str(path))
    results.files.datasets["x"].prepared["on"] = paths
    verdicts, changes = within([sections.preprocessing(results, [])], Table)
    assert [row[2] for row in texts_of(verdicts)] == ["helped", "hurt", "did not matter", "undecided"]
    assert [row[2:] for row in texts_of(changes)] == [["z (2 of 3); x (1 of 3)", "reduce_skew"]]


def test_runs_that_learned_nothing_are_counted_and_a_chosen_one_is_a_caution(tmp_path):
    settings = {"s=1": [fit(0.5, 2), fit(0.8, 1), "failed"], "s=2": [fit(0.8, 1), fit(0.4, 2), fit(0.5, 1)]}
    cells = {("d", "on"): {"a": settings, "b": [0.51] * 3}}
    results = made_up(tmp_path, "models", cells, {"d": plain_dataset("classification")})
    (table,) = within(sections.unlearned(results), Table)
    assert texts_of(table) == [["d", "a", "3 of 5", "0", "1"]]
    (caution,) = results.analysis.cautions("d")
    assert caution.kind == "learned nothing" and "1 of 3 for a" in caution.finding


def test_a_verdict_that_changes_with_the_budget_is_told_from_where_it_does():
    steps = {"b": ["worse", "worse", "undecided", "better"], "c": ["better"] * 4}
    rows = [
        ("d", "a", b, "draws", budget, own[at]) for b, own in steps.items() for at, budget in enumerate((1, 2, 5, 9))
    ]
    verdicts = pd.DataFrame(rows, columns=["dataset", "a", "b", "by", "budget", "verdict"])
    (change,) = verdict_changes(verdicts, ["dataset"]).itertuples()
    assert (change.b, change.reverses) == ("b", True)
    assert re.findall(r"(\w+) from (\d)", change.history) == [("worse", "1"), ("undecided", "5"), ("better", "9")]


def test_a_tables_csv_has_plain_numbers_and_no_formula():
    frame = pd.DataFrame({"dataset": ["=A1", "b,\n"], "gap": [-1234.56789, np.nan], "low": [-2.5, np.nan], "high": 1.0})
    columns = {"@name": show.words("dataset"), "Gap": show.figure("gap"), "Interval": show.interval()}
    columns["Text"] = lambda row: show.Cell("−1,200" if row.low < 0 else "–", "number")
    assert list(csv.reader(io.StringIO(table_csv(show.table("", frame, columns))))) == [
        ["'@name", "Gap", "Interval, low", "Interval, high", "Text"],
        ["'=A1", "-1234.56789", "-2.5", "1.0", "-1200"],
        ["b,\n", "", "", "1.0", ""],
    ]
