"""What tuning buys: each setting's figures, and the score against the number of settings tried."""

from math import comb

import numpy as np
import pandas as pd

from fairtrial.analysis.scores import whole_mean


def settings_table(runs: pd.DataFrame, cell: list[str], length: str) -> pd.DataFrame:
    groups = runs.groupby([*cell, "method", "setting"])
    means = {column: groups[column].mean() for column in (length, "validation", "score", "seconds")}
    whole = pd.DataFrame({name: mean.where(groups[name].count() == groups.size()) for name, mean in means.items()})
    counts = {"selected": groups["selected"].sum(), "trials": groups.size(), "not_ok": groups["not_ok"].sum()}
    return whole.assign(
        **counts, **({"draw": groups["draw"].first().astype("Int64")} if "draw" in runs else {})
    ).reset_index()


def expected_scores(scores: np.ndarray) -> np.ndarray:
    """The expected score of the setting that validation picks among k drawn at random, for k = 1 … n.

    `scores` is trials x n settings, each row in validation's order of preference. Of n settings the i-th is picked in
    C(n − i, k − 1) of the C(n, k) draws (as in Dodge et al. 2019, but without replacement). NaN where a setting
    without a score could be picked.
    """
    n = scores.shape[1]
    by_preference = scores.mean(axis=0)
    return np.array(
        [
            by_preference[: n - k + 1] @ [comb(n - i, k - 1) / comb(n, k) for i in range(1, n - k + 2)]
            for k in range(1, n + 1)
        ]
    )


def tuning_curves(runs: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    keys = [*cell, "method", "measure"]
    preferred = runs.sort_values(
        ["trial", "selected", "not_ok", "cost", "second_cost"], ascending=[True, False, True, True, True]
    )
    rows = []
    for names, group in preferred.groupby(keys):
        scores = group["score"].to_numpy().reshape(group["trial"].nunique(), -1)
        seconds, not_ok = whole_mean(group["seconds"]), group["not_ok"].sum()
        rows += [(*names, k, score, k * seconds, not_ok) for k, score in enumerate(expected_scores(scores), start=1)]
    curves = pd.DataFrame(rows, columns=[*keys, "settings_tried", "score", "seconds", "not_ok"])
    return curves if curves["settings_tried"].max() > 1 else curves[:0]
