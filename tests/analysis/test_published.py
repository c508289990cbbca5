"""The statistics against the figures of Demšar (2006) and Benavoli et al. (2017)."""

import pandas as pd
import pytest

from fairtrial.stats.across import iman_davenport, rank_methods
from fairtrial.stats.estimate import corrected_t
from fairtrial.stats.metrics import Measure
from support import REAL_DATA, needs_real_data

pytestmark = needs_real_data


@pytest.fixture(scope="module")
def folds():
    table = pd.read_csv(REAL_DATA / "reference" / "benavoli-2017.csv")
    return table.drop(columns="dataset").set_index(["dataset_no", "method"])


def test_demsar_table_6():
    table = pd.read_csv(REAL_DATA / "reference" / "demsar-2006-ranks.csv", index_col="dataset")
    ranking = rank_methods(table, Measure("rank", "rank", higher_is_better=False), 0, [], seed=0)
    mean_ranks = ranking.ranks.set_index("method")["mean_rank"][table.columns]
    assert mean_ranks.round(3).tolist() == [3.143, 2.000, 2.893, 1.964]
    tests = ranking.tests
    assert round(tests["friedman_chi2_uncorrected"], 2) == 9.28
    assert round(iman_davenport(tests["friedman_chi2_uncorrected"], 14, 4), 2) == 3.69
    assert (round(tests["friedman_chi2"], 3), round(tests["friedman_p"], 4)) == (10.228, 0.0167)
    assert round(tests["critical_difference"], 2) == 1.25


def test_benavoli_bayesian_signed_rank_and_ties(folds):
    means = folds.mean(axis="columns").unstack()
    pairs = rank_methods(means, Measure("accuracy", "accuracy", True), 1, [("nbc", "j48"), ("j48", "j48gr")], 0).pairs
    assert pairs.loc[0, ["p_better", "p_equivalent", "p_worse"]].tolist() == pytest.approx(
        [0.23, 0.007, 0.76], abs=0.01
    )
    never_differ = (folds.xs("j48", level="method") == folds.xs("j48gr", level="method")).all(axis="columns")
    assert never_differ.sum() == 14
    assert pairs.loc[1, "ties"] == ((means["j48"] - means["j48gr"]).abs() < 1e-9).sum() >= 14


def test_benavoli_corrected_t_on_anneal(folds):
    test = corrected_t((folds.loc[1, "nbc"] - folds.loc[1, "aode"]).to_numpy(), overlap=1 / 9)
    t = test.mean / test.standard_error
    assert (round(test.mean, 3), round(t, 2), round(test.p, 5)) == (-1.939, -3.52, 0.00065)
