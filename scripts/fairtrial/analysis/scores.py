"""Each method's score in each trial, and their summary."""

import pandas as pd


def trial_scores(runs: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    """The selected run of each trial. `not_ok` and `tuning_seconds` cover all the settings that the trial tried."""
    trials = runs.assign(seconds=runs["spent"].fillna(runs["seconds"])).groupby([*cell, "method", "trial"])
    totals = {"not_ok": trials["not_ok"].transform("sum"), "tuning_seconds": trials["seconds"].transform("sum")}
    return runs.assign(**totals)[runs["selected"].astype(bool)].reset_index(drop=True)


def whole_mean(values: pd.Series) -> float:
    """NaN if any value is missing: a mean of the survivors would flatter a method that fails on the hard cases."""
    return values.mean(skipna=False)


def summarise(scores: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    groups = scores.groupby([*cell, "method", "measure"])
    score = groups["score"]
    unscored = score.size() - score.count()
    spread = {
        "mean": score.mean(),
        "sd": score.std(),
        "median": score.median(),
        "q25": score.quantile(0.25),
        "q75": score.quantile(0.75),
    }
    summary = pd.DataFrame({name: values.where(unscored == 0) for name, values in spread.items()}).assign(
        trials=score.size(),
        not_ok=groups["not_ok"].sum(),
        seconds=groups["seconds"].agg(whole_mean),
        unscored=unscored,
        survivors_mean=score.mean().where(unscored > 0),
    )
    return summary.reset_index()
