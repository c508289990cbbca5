"""The model study's hypotheses. H1: an MLP does as well as XGBoost. H2: preprocessing helps the MLP more."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fairtrial.analysis.scores import whole_mean
from fairtrial.analysis.verdicts import paired_test, verdicts_of
from fairtrial.stats.corrected_t import corrected_t, verdict
from fairtrial.stats.measure import Measure
from fairtrial.stats.round_off import differences
from fairtrial.stats.signed_rank import wilcoxon_p
from fairtrial.studies.models.two_digits import CELL, Measures, two_digit_outcome

RIVALS = ["mlp", "xgboost"]
HELPED_MORE = {"better": "mlp", "worse": "xgboost", "equivalent": "neither", "undecided": "undecided"}


def h1(scores: pd.DataFrame, verdicts: pd.DataFrame, overlaps: dict[str, float], measures: Measures) -> pd.DataFrame:
    """The two-digit rule's answer on each dataset, beside the verdict if the study compares this pair."""
    own = verdicts_of("mlp", verdicts)
    verdict_of_mlp = own[own["rival"] == "xgboost"].set_index(CELL)["verdict"].to_dict()
    rows = []
    for cell, group in scores[scores["method"].isin(RIVALS)].groupby(CELL):
        table = group.pivot(index="trial", columns="method", values="score")
        if len(table.columns) < 2:
            continue
        mlp, xgboost = whole_mean(table["mlp"]), whole_mean(table["xgboost"])
        test = paired_test(table["mlp"].to_numpy(), table["xgboost"].to_numpy(), overlaps[cell[0]])
        answers = two_digit_outcome(mlp, xgboost, measures[cell[1]].sign), verdict_of_mlp.get(cell, "")
        rows.append((*cell, mlp, xgboost, test.mean, test.low, test.high, *answers, group["not_ok"].sum()))
    columns = [*CELL, *RIVALS, "difference", "low", "high", "two_digit_rule", "verdict", "not_ok"]
    return pd.DataFrame(rows, columns=columns)


def preprocessing_gains(scores: pd.DataFrame, overlaps: dict[str, float], measures: Measures) -> pd.DataFrame:
    """How much better each method's score is with preprocessing on than off."""
    rows = []
    for cell, group in scores.groupby(["dataset", "task", "method"]):
        table = measures[cell[1]].sign * group.pivot(index="trial", columns="preprocessing", values="score")
        if len(table.columns) == 2:
            test = paired_test(table["on"].to_numpy(), table["off"].to_numpy(), overlaps[cell[0]])
            rows.append((*cell, test.mean, test.low, test.high, group["not_ok"].sum()))
    return pd.DataFrame(rows, columns=["dataset", "task", "method", "gain", "low", "high", "not_ok"])


def h2(
    scores: pd.DataFrame, overlaps: dict[str, float], measures: Measures, margin_of: Callable[[Measure], float]
) -> pd.DataFrame:
    """The interaction (MLP on − off) − (XGBoost on − off), split by split."""
    rows = []
    for cell, group in scores[scores["method"].isin(RIVALS)].groupby(["dataset", "task"]):
        measure = measures[cell[1]]
        margin = margin_of(measure) * (abs(group["score"].mean()) if measure.relative else 1)
        table = measure.sign * group.pivot(index="trial", columns=["method", "preprocessing"], values="score")
        if len(table.columns) < 4:
            continue
        gains = [whole_mean(table[method, "on"] - table[method, "off"]) for method in RIVALS]
        # The same interaction as a difference of two sums, whose size tells round-off from a real difference.
        for_mlp, for_xgboost = (
            table["mlp", "on"] + table["xgboost", "off"],
            table["mlp", "off"] + table["xgboost", "on"],
        )
        test = paired_test(for_mlp.to_numpy(), for_xgboost.to_numpy(), overlaps[cell[0]])
        helped = HELPED_MORE[verdict(test, test.p, margin, sign=1)]
        rows.append((*cell, *gains, test.mean, test.low, test.high, test.p, helped, group["not_ok"].sum()))
    columns = [
        "dataset",
        "task",
        "mlp_gain",
        "xgboost_gain",
        "interaction",
        "low",
        "high",
        "p",
        "helped_more",
        "not_ok",
    ]
    return pd.DataFrame(rows, columns=columns)


def h2_across(by_dataset: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    """The mean interaction of each task. Datasets are independent, so its t interval needs no correction."""
    rows = []
    for task, group in by_dataset.groupby("task"):
        if measures[task].relative and len(group) > 1:  # Gains in different units have no mean.
            group = group.assign(mlp_gain=np.nan, xgboost_gain=np.nan, interaction=np.nan)
        interactions = group["interaction"].to_numpy()
        test = corrected_t(interactions, overlap=0)
        p = np.nan if np.isnan(test.p) else wilcoxon_p(differences(interactions, np.zeros(len(group))))
        gains = whole_mean(group["mlp_gain"]), whole_mean(group["xgboost_gain"])
        rows.append((task, len(group), *gains, test.mean, test.low, test.high, p, group["not_ok"].sum()))
    columns = ["task", "datasets", "mlp_gain", "xgboost_gain", "interaction", "low", "high", "wilcoxon_p", "not_ok"]
    return pd.DataFrame(rows, columns=columns)
