"""The public scikit-learn estimators of the modern MLP."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from fairtrial.models.methods.modern_estimators import ModernMLPClassifier, ModernMLPRegressor
from fairtrial.models.methods.modern_mlp import ModernRegressor


@pytest.mark.slow
@pytest.mark.parametrize("kind", [ModernMLPRegressor, ModernMLPClassifier])
def test_scikit_learn_s_checks_pass_with_none_excused(kind):
    results = check_estimator(kind(), on_skip=None, on_fail=None)
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []
    assert sum(each["status"] == "passed" for each in results) > 50
    check_dataframe_column_names_consistency(kind.__name__, kind())


def customers(rows, seed):
    """A frame with every kind of column, and a signal to which each adds as much."""
    rng = np.random.default_rng(seed)
    town, plan, member, gap = rng.integers(20, size=rows), *rng.integers(2, size=(3, rows))
    frame = pd.DataFrame(
        {
            "town": [f"town {code}" for code in town],
            "plan": pd.Categorical(plan * 10),
            "member": member.astype(bool),
            "visits": pd.array(np.where(gap, None, rng.integers(9, size=rows)), "Int64"),
            "income": 1e6 * rng.random(rows),
        }
    )
    return frame, town % 2 + plan + member + gap + 2e-6 * frame["income"].to_numpy()


@pytest.fixture(scope="module")
def regressor():
    frame, signal = customers(500, 0)
    return ModernMLPRegressor(random_state=0).fit(frame, 1e4 * signal - 3e9)


def test_it_learns_from_every_kind_of_column_in_any_unit(regressor):
    frame, signal = customers(500, 1)
    assert regressor.score(frame, 1e4 * signal - 3e9) > 0.98


def test_levels_are_known_by_value_and_unseen_ones_are_alike(regressor):
    frame = customers(6, 2)[0]
    expected = regressor.predict(frame)
    np.testing.assert_array_equal(regressor.predict(frame.astype({"town": "category", "plan": float})), expected)
    np.testing.assert_array_equal(regressor.predict(frame[3:4]), expected[3:4])
    first, second = (regressor.predict(frame.assign(town=name)) for name in ("Atlantis", None))
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(first, second)
    with pytest.raises(ValueError, match="town"):
        regressor.predict(frame.drop(columns="town"))


def test_a_pickle_holds_one_set_of_weights_and_no_rows(regressor):
    stored, frame = pickle.dumps(regressor), customers(9, 3)[0]
    assert len(stored) < 4 * regressor.network_.details_["parameters"] + 5000
    np.testing.assert_array_equal(pickle.loads(stored).predict(frame), regressor.predict(frame))


def test_weights_are_repeats_also_where_rows_are_held_out():
    frame, signal = customers(120, 4)
    labels, times = np.array(["low", "mid", "high"])[np.digitize(signal, [2.5, 3.5])], np.arange(120) % 3
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(120), times))
    weighted = ModernMLPClassifier(iterations=8, random_state=0).fit(frame, labels, times)
    repeated = ModernMLPClassifier(iterations=8, random_state=0).fit(frame.iloc[rows], labels[rows])
    assert len(weighted.validation_loss_) == 8
    np.testing.assert_array_equal(weighted.predict_proba(frame), repeated.predict_proba(frame))


def test_few_distinct_rows_give_each_its_own_rate():
    rng = np.random.default_rng(0)
    cell, rates = rng.integers(4, size=8000), np.array([0.1, 0.8, 0.5, 0.3])
    model = ModernMLPClassifier(random_state=0).fit(np.c_[cell // 2, cell % 2], rng.random(8000) < rates[cell])
    np.testing.assert_allclose(model.predict_proba([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 1], rates, atol=0.04)


def test_noise_is_not_learned():
    rng = np.random.default_rng(0)
    model = ModernMLPRegressor(random_state=0).fit(rng.normal(size=(300, 10)), rng.normal(size=300))
    assert model.predict(rng.normal(size=(300, 10))).std() < 0.35


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged"):
        ModernMLPRegressor(learning_rate=1e6, iterations=8).fit(*customers(100, 0))


def test_every_mark_of_a_missing_cell_is_the_same_and_times_are_refused_by_name():
    plain = pd.DataFrame({"x": [np.nan, 1.5, 2] * 5, "empty": np.nan})
    marked = pd.DataFrame({"x": [pd.NA, 1.5, 2] * 5, "empty": pd.array([None] * 15, "string")})
    model, y = ModernMLPRegressor(iterations=2, random_state=0), np.arange(15) % 3
    np.testing.assert_array_equal(model.fit(marked, y).predict(marked), model.fit(plain, y).predict(plain))
    with pytest.raises(ValueError, match="born"):
        model.fit(plain.assign(born=pd.Timestamp("2020-01-01")), y)


def test_the_defaults_are_those_of_the_built_in_method():
    own, built_in = ModernMLPRegressor(random_state=0).get_params(), vars(ModernRegressor())
    assert own == built_in | {"validation_fraction": 0.2}
