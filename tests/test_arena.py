"""The arena's splits, clock and figures. None of this needs the peers."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bench.arena import scores
from bench.arena.contenders import HERE, Run
from bench.arena.tables import prepare, read_manifest, split
from bench.timing import judged
from fairtrial.errors import UserError

DAYS = pd.date_range("2020-01-01", periods=40, freq="W")
SALES = pd.DataFrame(
    [(shop, day.strftime("%d-%m-%Y"), "007", week, week + shop) for shop in range(5) for week, day in enumerate(DAYS)],
    columns=["shop", "day", "code", "week", "sold"],
)


def prepared(folder, manifest, rows=100):
    SALES.to_csv(folder / "sales.csv.gz", index=False)
    (folder / "MANIFEST.csv").write_text(manifest)
    return prepare(read_manifest(folder)["sales"], folder / "work", rows)


def parts(table):
    return (pd.read_csv(table.folder / name, dtype={"code": str}) for name in ("train.csv", "held-out.csv"))


def test_a_panel_holds_out_its_latest_days_and_trains_on_those_just_before(tmp_path):
    table = prepared(tmp_path, "name,target,time_column,group_column\nsales,sold,day,shop")
    train, held_out = parts(table)
    assert (sorted(train.week), sorted(held_out.week)) == (sorted([*range(10, 30)] * 5), sorted([*range(30, 40)] * 5))
    assert (table.time, table.group, table.independent, table.dates) == ("day", "", False, {"day": "%d-%m-%Y"})


def test_groups_stay_whole_leaks_go_and_cells_keep_their_spelling(tmp_path):
    train, held_out = parts(prepared(tmp_path, "name,target,group_column,leak_columns\nsales,sold,shop,week;day"))
    assert (len(train), len(held_out), set(train.shop) & set(held_out.shop)) == (100, 40, set())
    assert list(train) == list(held_out) == ["shop", "code", "sold"]
    assert set(train.code) == {"007"}


@pytest.mark.parametrize(("size", "held"), [(8000, 2000), (50_000, 10_000)])
def test_independent_rows_are_held_out_at_random_whatever_the_training_size(size, held):
    frame = pd.DataFrame(index=range(size))
    train, held_out = split(frame, "", "", 4000)
    assert (len(train), len(held_out), len({*train, *held_out})) == (4000, held, 4000 + held)
    assert [train.mean(), held_out.mean()] == pytest.approx([size / 2] * 2, rel=0.05)
    assert np.array_equal(held_out, split(frame, "", "", 10)[1])


@pytest.mark.parametrize(
    ("manifest", "named"),
    [
        ("name\nsales", "row 2"),
        ("name,target\nsales,sold\nsales,week", "row 3"),
        ("name,target\nother,sold", "other.csv"),
        ("name,target\nsales,price", "price"),
        ("name,target,task\nsales,sold,ranking", "ranking"),
        ("name,target,task\nsales,day,regression", "day"),
        ("name,target,leak_columns\nsales,sold,weak", "weak"),
        ("name,target,leak_columns\nsales,sold,sold", "sold"),
        ("name,target,group_column\nsales,sold,code", "too few"),
    ],
)
def test_a_mistake_in_the_manifest_is_named(tmp_path, manifest, named):
    with pytest.raises(UserError, match=named):
        prepared(tmp_path, manifest)


def test_a_stored_run_is_that_of_its_rows_and_its_limit(tmp_path):
    def folder(rows, seconds):
        return Run(prepared(tmp_path, "name,target\nsales,sold", rows), "flaml", sys.executable, seconds).folder

    first, *others = folder(100, 60), folder(99, 60), folder(100, 30), folder(100, 60)
    assert [other == first for other in others] == [False, False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="the arena needs Linux")
def test_the_clock_counts_a_process_that_outlives_its_parent(tmp_path):
    orphan = "import os, time\nif not os.fork():\n    while time.process_time() < 0.3: pass"
    subprocess.run([sys.executable, HERE / "meter.py", tmp_path / "time", sys.executable, "-c", orphan], check=True)
    assert json.loads((tmp_path / "time").read_text())["cpu"] >= 0.3


def test_losses_go_by_the_classes_names():
    truth, predictions = pd.Series([1, 0, 0]), pd.DataFrame({"1": [0.5, 0.75, 0.0], "0": [0.5, 0.25, 1.0]})
    assert scores.measure(truth, predictions, False) == pytest.approx({"loss": math.log(2), "held_out": 0.5})
    found = scores.measure(pd.Series([0, 4]), pd.DataFrame([1, 3]), True)
    assert found == pytest.approx({"loss": 1, "held_out": 0.75})
    for wrong in (predictions[:2], predictions * 2, predictions.add_suffix(".0"), predictions.replace(0, np.nan)):
        with pytest.raises(UserError):
            scores.measure(truth, wrong, False)


def test_ratios_are_over_shared_tables_and_coverage_over_independent_ones():
    results = pd.DataFrame(
        [
            ("a", "fairtrial", 1, 1, True, 0.8, 0.7, 0.9),
            ("a", "autogluon", 8, 2, True, None, None, None),
            ("b", "fairtrial", 2, 1, True, 0.6, 0.7, 0.9),
            ("b", "autogluon", 1, 8, True, None, None, None),
            ("c", "fairtrial", 3, 1, False, 0.8, 0.7, 0.9),
            ("c", "flaml", 2, 10, False, None, None, None),
        ],
        columns=["table", "contender", "loss", "cpu", "independent", "held_out", "expected_low", "expected_high"],
    )
    verdicts = list(map(judged, scores.figures(results)))
    assert [verdict.value for verdict in verdicts] == pytest.approx([0.5, 0.25, 1.5, 0.1, 2, 1.5, 0.5])
    assert [verdict.met for verdict in verdicts] == [True, False, False, True, False, False, False]
