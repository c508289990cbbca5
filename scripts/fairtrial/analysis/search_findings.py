"""Where tuning went astray: the best settings lie at an edge of what was tried, or two settings are one model."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
from scipy import stats

from fairtrial.analysis.results import StudyResults
from fairtrial.config.schema import Method, Range
from fairtrial.wording import listing

CROWDED = 0.8  # of the trials
RIM = 0.2  # of a range, at either end
CHANCE = 0.05
Settings = Mapping[str, Mapping[str, Any]]


def findings_in_tuning(results: StudyResults, runs: pd.DataFrame) -> Iterator[tuple[str, str, str, str]]:
    """Each is a dataset, a kind, no column, and a sentence."""
    study = results.study
    settings = {name: study.settings(name) for name in study.trained}
    runs = runs[runs["status"] == "ok"]
    runs = runs.assign(
        turn=runs.groupby([*results.cell, "trial"]).ngroup(),
        # An optimiser's run has no digest of its predictions.
        outcome=runs["digest"].astype(object).fillna(runs["cost"].map(repr) + runs["score"].map(repr)),
    )
    for (dataset, name), own in runs.groupby(["dataset", "method"]):
        if len(settings.get(name, ())) < 2:
            continue
        method = study.methods[name]
        # The MLP's params are checked, and a small table can leave `opp` no room.
        idle = [] if (method.use or name) == "mlp" else list(_idle_axes(own, method, settings[name]))
        for axis in idle:
            yield (
                dataset,
                "idle",
                "",
                f"The param '{axis}' of {name} changed no result. Is it misspelt, or of no effect here?",
            )
        if not idle and (sentence := _twins(name, own)):
            yield dataset, "same model", "", sentence
        if edges := list(_edges(own, method, settings[name])):
            sentence = f"The best settings of {name} lie at an edge of what was tried: {listing(edges)}."
            yield dataset, "edge", "", f"{sentence} Going further may score better."


def _idle_axes(runs: pd.DataFrame, method: Method, settings: Settings) -> Iterator[str]:
    for axis in method.grid or method.ranges:
        others = {label: str(sorted({**params, axis: None}.items())) for label, params in settings.items()}
        alike = runs.groupby(["turn", runs["setting"].map(others)])["outcome"]
        if alike.size().max() > 1 and alike.nunique().max() == 1 and not (method.ranges and alike.size().max() < 3):
            yield axis


def _twins(name: str, runs: pd.DataFrame) -> str | None:
    outcomes = runs.sort_values("turn").groupby("setting")["outcome"].agg(" ".join)
    if not outcomes.duplicated().any():
        return None
    first, second, *_ = outcomes[outcomes == outcomes[outcomes.duplicated()].iloc[0]].index
    return (
        f"The {len(outcomes)} settings of {name} are only {outcomes.nunique()} different "
        f"model{'s' * (outcomes.nunique() > 1)}: '{first}' and '{second}' gave the same results in every trial."
    )


def _edges(runs: pd.DataFrame, method: Method, settings: Settings) -> Iterator[str]:
    axes = {name: axis for name, axis in {**method.grid, **method.ranges}.items() if _is_ordered(axis)}
    for name, axis in axes.items():
        values = runs["setting"].map({label: params.get(name) for label, params in settings.items()}).astype(float)
        best = runs["cost"] == runs.groupby("turn")["cost"].transform("min")
        for sign, word in ((-1, "lowest"), (1, "highest")):
            at_edge = _at_edge(values, axis, sign)
            # A tie with a setting further in is no sign that more lies beyond.
            crowding = at_edge[best].groupby(runs["turn"]).all().mean()
            if crowding < CROWDED or _is_natural_end(axis, sign):
                continue
            if (
                method.ranges
            ):  # The best of a few draws is at some edge by chance, so the score must also trend that way.
                places = runs.groupby("turn")["cost"].rank().groupby(values).mean()
                trend = "less" if sign > 0 else "greater"
                varies = len(places) > 2 and places.nunique() > 1
                chance = len(axes) * stats.kendalltau(places.index, places, alternative=trend).pvalue if varies else 1
            else:
                trials = runs["trial"].nunique()
                chance = stats.binom.sf(round(crowding * trials) - 1, trials, 1 / values.nunique())
            if chance < CHANCE:
                yield f"the {word} {name} ({values[best & at_edge].median():g})"


def _is_ordered(axis: Range | list[Any]) -> bool:
    return isinstance(axis, Range) or (len(axis) > 1 and all(type(value) in (int, float) for value in axis))


def _at_edge(values: pd.Series, axis: Range | list[Any], sign: int) -> pd.Series:
    outermost = sign * values == (sign * values).max()
    if not isinstance(axis, Range):
        return outermost
    return outermost | (sign * (values.map(axis.share_of, na_action="ignore") - 0.5) >= 0.5 - RIM)


def _is_natural_end(axis: Range | list[Any], sign: int) -> bool:
    """None of a penalty, one of a count, or all of a share."""
    if not isinstance(axis, Range):
        return sign < 0 and (min(axis) == 0 or (min(axis) == 1 and all(type(value) is int for value in axis)))
    low, high = axis.ends
    return low == 0 or (low == 1 and axis.is_whole) if sign < 0 else high == 1 and axis.scale == "uniform"
