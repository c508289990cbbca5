"""The test is chosen by evidence where the user gave no design."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.api.compare import _with_files
from fairtrial.config.data_settings import SplitSettings
from fairtrial.config.reading import typed
from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.tables import designs, steps
from simulate.designs import WORLDS, design_of, drift, patients, stores
from support import REAL_DATA, needs_real_data


def drawn(world):
    return world(np.random.default_rng(0))


@pytest.mark.parametrize("world", WORLDS, ids=lambda world: world.__name__)
def test_each_world_gets_the_keys_that_a_user_who_knew_it_would_give(world):
    chosen = design_of(drawn(world))
    assert chosen.options == WORLDS[world]
    for key, (_, usual, cautious) in chosen.scores.items():
        assert key not in chosen.options or usual > cautious + 0.01


@pytest.mark.parametrize(("name", "spelling"), [("Subject #", "{}"), ("PatientNo", "P-{}"), ("unit", "u{}")])
def test_a_subject_is_found_by_its_name_or_by_how_it_acts(name, spelling):
    table = drawn(patients).sample(frac=1, random_state=0)
    table[name] = table.pop("patient_id").map(spelling.format)
    chosen = design_of(table)
    assert chosen.options == {"group": name}
    assert chosen.scores["group"][1] > 0.9 > 0.65 > chosen.scores["group"][2]


def test_a_subject_that_only_its_words_give_away_is_found():
    rng, who = np.random.default_rng(0), np.arange(400) // 5
    words = np.array(["".join(word) for word in rng.choice(list("abcdefgh"), (600, 6))])
    own = words[rng.integers(600, size=(80, 3))]
    texts = [" ".join(rng.permutation([*own[user], *rng.choice(words, 8)])) for user in who]
    table = pd.DataFrame({"review": texts, "user_id": who, "y": rng.normal(size=80)[who]})
    assert design_of(table).options == {"group": "user_id"}


def test_patients_who_are_all_seen_on_the_same_days_are_no_panel():
    table = drawn(patients).assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(480) % 8, "W"))
    assert design_of(table).options == {"group": "patient_id"}


def test_a_panel_may_count_its_weeks_and_is_recognised_under_a_given_time():
    table = drawn(stores)
    assert design_of(table, time="date").options == {"panel": "store_id"}
    table["week"] = table.pop("date").rank(method="dense")
    assert design_of(table).options == {"time": "week", "panel": "store_id"}


@pytest.mark.parametrize("name", ["date_of_birth", "date_first_hired", "year"])
def test_a_date_that_is_an_attribute_does_not_order_the_test(name):
    table = drawn(drift).sample(frac=1, random_state=0)
    dates = table.pop("date")
    table[name] = 1950 + dates.rank() // 10 if name == "year" else dates
    assert design_of(table).options == {}


@pytest.mark.parametrize(("world", "drop"), [(patients, "patient_id"), (drift, "date")])
def test_dropping_a_column_does_not_hide_what_it_says_of_the_rows(world, drop):
    assert design_of(drawn(world), drop=[drop]).options == WORLDS[world]


def test_a_panel_whose_unit_is_dropped_is_still_tested_on_later_rows():
    table = drawn(stores)
    table = table.assign(y=table["y"] + 8 * np.sin(table["date"].rank(method="dense") / 2))
    assert design_of(table, drop=["store_id"]).options == {"time": "date"}


def test_a_numbered_case_with_one_outcome_is_a_subject_although_no_other_column_gives_it_away():
    table = drawn(patients).rename(columns={"patient_id": "trialNo"})
    table[list("abcd")] = np.random.default_rng(0).normal(size=(480, 4))
    assert design_of(table).options == {"group": "trialNo"}


def test_persons_are_tried_before_other_codes():
    rng = np.random.default_rng(0)
    others = pd.DataFrame(rng.integers(30, size=(480, 3)), columns=["nurse_id", "room_id", "device_id"])
    assert design_of(others.join(drawn(patients))).options == {"group": "patient_id"}


def test_a_postal_code_stays_a_feature_although_other_columns_give_it_away():
    assert design_of(drawn(patients).rename(columns={"patient_id": "zip_code"})).options == {}


def test_a_time_of_day_orders_nothing():
    table = drawn(drift)
    table["date"] = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(600)]
    assert design_of(table).options == {}


def test_the_time_may_be_years_beside_months_in_any_order_or_seconds_since_1970():
    table = drawn(stores).sample(frac=1, random_state=0)
    year, month = np.divmod(table.pop("date").rank(method="dense") - 1, 4)
    assert design_of(table.assign(year=2000 + year, quarter=month)).options.get("time") == "year"
    table = drawn(drift).sample(frac=1, random_state=0)
    table["created_at"] = 1.6e9 + table.pop("date").rank() * 3600
    assert design_of(table).options == {"time": "created_at"}


def test_three_waves_of_a_survey_make_one_window():
    table = drawn(drift)
    wave = np.arange(600) // 200
    chosen = design_of(table.assign(date=[f"202{own}-01-15" for own in wave], y=table["a"] + 3 * wave))
    assert (chosen.options, chosen.trials) == ({"time": "date"}, 1)


@pytest.mark.parametrize("folds", [None, 5])
@pytest.mark.parametrize(("people", "positive"), [(6, 3), (8, 4), (30, 4)])
def test_few_patients_get_as_many_folds_as_can_be_scored(tmp_path, people, positive, folds):
    who, rng = np.arange(240) % people, np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(people, 4))[who] + rng.normal(0, 0.1, (240, 4)), columns=list("abcd"))
    table.assign(patient=who, y=who < positive).to_csv(path := str(tmp_path / "t.csv"), index=False)
    options, usual = TableOptions(target="y").model_dump(), SplitSettings(folds=folds)
    chosen = steps.choose_design(steps.read_table(path, options), path, options, usual, 0, 10)
    assert chosen.options == {"group": "patient"}
    dataset = steps.read_table(path, options | chosen.options)
    for trial in range(chosen.trials or 10):
        assert np.ptp(dataset.target[steps.split_dataset(dataset, chosen.split(usual), 0, trial).test])


def test_a_table_that_only_random_splits_could_score_is_refused():
    table = drawn(patients)
    with pytest.raises(UserError, match="--independent"):
        design_of(table.assign(y=table["patient_id"] == 1000))


def test_there_are_no_more_windows_than_can_be_scored():
    table = drawn(drift)
    assert design_of(table, trials=7).trials == 7
    assert design_of(table.assign(date=table["date"].dt.to_period("Q").dt.start_time)).trials <= 4


def test_rows_with_no_date_take_no_part(tmp_path):
    table = drawn(drift)
    table["date"] = table["date"].astype(str)
    table.loc[::100, "date"], table.loc[50::100, "date"] = "", "unknown"
    assert design_of(table).has_gaps
    table.to_csv(path := tmp_path / "t.csv", index=False)
    dataset = steps.read_table(str(path), {"target": "y", "time": "date"}, placed_only=True)
    assert dataset.source_rows.tolist() == [row for row in range(600) if row % 50]
    with pytest.raises(UserError, match="line 2"):
        steps.read_table(str(path), {"target": "y", "time": "date"})


def test_a_large_table_is_thinned_by_whole_subjects(monkeypatch):
    monkeypatch.setattr(designs, "MOST_ROWS", 300)
    who = np.arange(3000) // 2
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 4))[who] + rng.normal(0, 0.01, (3000, 4)), columns=list("abcd"))
    table = table.assign(patient=who, y=rng.normal(size=1500)[who]).sample(frac=1, random_state=0)
    assert design_of(table).options == {"group": "patient"}


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(20, 60), st.integers(3, 9), st.integers(5, 9), st.sampled_from([2, 4, 99]), st.integers(0, 99))
@pytest.mark.slow
def test_whatever_is_chosen_for_a_tiny_table_can_be_run(tmp_path_factory, rows, days, people, values, seed):
    rng = np.random.default_rng(seed)
    day, who = rng.integers(days, size=rows), rng.integers(people, size=rows)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    table = pd.DataFrame({"x": rng.normal(size=rows), "patient": who, "date": dates, "y": (day + 3 * who) % values})
    try:
        chosen = design_of(table)
    except UserError as error:
        assert "--independent" in str(error)
        return
    table.to_csv(path := tmp_path_factory.mktemp("tiny") / "t.csv", index=False)
    dataset, trials = steps.read_table(str(path), {"target": "y"} | chosen.options), chosen.trials or 3
    for trial in range(trials):
        split = steps.split_dataset(dataset, chosen.split(SplitSettings()), 0, trial, windows=trials)
        assert len(set(split.rows)) == len(split.rows) > len(split.test) > 0


@pytest.mark.slow
@needs_real_data
@pytest.mark.parametrize(
    ("name", "target", "drop", "right"),
    [
        ("parkinsons", "total_UPDRS", ["motor_UPDRS"], {"group": "subject#"}),
        ("bike_sharing", "cnt", ["casual", "registered"], {"time": "date"}),
        ("walmart", "Weekly_Sales", [], {"time": "Date", "panel": "Store"}),
        ("employee_salaries", "current_annual_salary", [], {}),
    ],
)
def test_real_tables(name, target, drop, right):
    path = str(REAL_DATA.with_name("tables") / f"{name}.csv.gz")
    options = TableOptions(target=target, drop=drop).model_dump()
    assert steps.choose_design(steps.read_table(path, options), path, options, SplitSettings(), 0, 10).options == right


def test_a_panels_unit_is_named_like_any_column(tmp_path):
    assert typed({"panel": "2024", "group": "2024"}) == {"panel": "2024", "group": "2024"}
    frame = drawn(stores).set_index(["store_id", "date"])
    path, options = _with_files(frame, None, None, {"target": "y", "time": "date", "panel": "store_id"}, tmp_path)
    assert steps.read_table(path, options).panel == "store_id"
