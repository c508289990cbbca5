"""A study's tables for papers: their rows, columns and number formats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.verdicts import with_adjusted_interval
from fairtrial.report.latex.booktabs import booktabs
from fairtrial.report.latex.text import figure, short_names
from fairtrial.stats.metrics import Measure

SCORE, DIFFERENCE, P, COUNT, RANK, NAME = "#.4g", "+#.3g", "#.3g", ".0f", ".2f", "name"

# By column of the analysis: its heading in LaTeX, and its format.
COLUMNS = {
    "dataset": ("Dataset", NAME),
    "task": ("Task", NAME),
    "preprocessing": ("Prep.", NAME),
    "architecture": ("Network", NAME),
    "ranking": ("Ranking", NAME),
    "measure": ("Test", NAME),
    "method": ("Method", NAME),
    "a": ("A", NAME),
    "b": ("B", NAME),
    "verdict": ("Verdict", NAME),
    "two_digit_rule": ("Two digits", NAME),
    "helped_more": ("Helped more", NAME),
    "prechelt_architecture": ("His network", NAME),
    "rule": ("Rule", NAME),
    "mean": ("Mean", SCORE),
    "sd": ("SD", P),
    "median": ("Median", SCORE),
    "q25": ("Q1", SCORE),
    "q75": ("Q3", SCORE),
    "mlp": ("MLP", SCORE),
    "xgboost": ("XGBoost", SCORE),
    "test_error": ("Test error", SCORE),
    "mean_predictor": ("Mean predictor", SCORE),
    "prechelt_linear": ("Prechelt, linear", RANK),
    "prechelt_multilayer": ("Prechelt, multilayer", RANK),
    "difference": ("Difference", DIFFERENCE),
    "mlp_gain": ("MLP's gain", DIFFERENCE),
    "xgboost_gain": ("XGBoost's gain", DIFFERENCE),
    "interaction": ("Difference", DIFFERENCE),
    "p": ("$p$", P),
    "p_holm": ("Holm $p$", P),
    "mean_rank": ("Mean rank", RANK),
    "epochs_share": ("Epochs spent", ".3f"),
    "error_lost_share": ("Error lost", "+.3f"),
    "p_better": ("Better", RANK),
    "p_equivalent": ("Equivalent", RANK),
    "p_worse": ("Worse", RANK),
    "work": ("Work", ".2e"),
    "times_baseline": ("Times the baseline's", "#.3g"),
    "reached": ("Reached", COUNT),
    "wins": ("Wins", COUNT),
    "ties": ("Ties", COUNT),
    "losses": ("Losses", COUNT),
    "datasets": ("Datasets", COUNT),
    "trials": ("Trials", COUNT),
    "runs": ("Runs", COUNT),
    "never_fired": ("Never fired", COUNT),
    "not_ok": ("Not ok", COUNT),
}


@dataclass(frozen=True)
class PaperTable:
    name: str
    title: str
    explanation: str
    rows: pd.DataFrame
    groups: list[str]  # the leading columns, which are written once for the rows that share them
    columns: list[str]  # "interval" is `low` and `high`, in the format of the column before it
    headings: dict[str, tuple[str, str]] = field(default_factory=dict)  # beside or in place of those in COLUMNS
    interval: str = r"95\% interval"  # its heading


def tables_of(results: StudyResults, analysis: Analysis) -> Iterator[PaperTable]:
    cell = ["dataset", results.cell[-1]]
    titles = {"ranking": {ranked.name: ranked.title for ranked in analysis.rankings}}
    yield PaperTable(
        "summary",
        "Test scores",
        "Over the trials, with each trial's chosen setting. A dash: some trial has no score.",
        analysis.summary,
        [*cell, "measure"],
        ["method", "mean", "sd", "median", "q25", "q75", "trials", "not_ok"],
    )
    yield PaperTable(
        "verdicts",
        "Verdicts",
        "The difference is A − B, and the verdict is on A. The interval is widened for the number of pairs, as p is. "
        "Undecided does not mean equal.",
        with_adjusted_interval(analysis.verdicts),
        [*cell, "measure"],
        ["a", "b", "difference", "interval", "p_holm", "verdict", "not_ok"],
        interval="Adjusted interval",
    )
    yield PaperTable(
        "ranks",
        "Ranks across datasets",
        "Rank 1 is best. The interval comes from resampling the datasets, and means little where they are few.",
        analysis.ranks[analysis.ranks["datasets"] > 1].replace(titles),
        ["ranking"],
        ["method", "mean_rank", "interval", "datasets", "not_ok"],
    )
    pairs = analysis.rank_pairs
    yield PaperTable(
        "rank_pairs",
        "Pairs across datasets",
        "Wilcoxon's signed-rank test of A against B, and the Bayesian signed-rank probabilities that A is so.",
        pairs[pairs["wins"] + pairs["ties"] + pairs["losses"] > 1].replace(titles),
        ["ranking"],
        ["a", "b", "wins", "ties", "losses", "p_holm", "verdict", "p_better", "p_equivalent", "p_worse", "not_ok"],
    )
    yield from results.presenter().paper_tables()


def typeset(table: PaperTable, measures: Iterable[Measure]) -> str:
    rows = table.rows.replace(
        {"measure": {each.name: each.short + f" ({each.unit})" * bool(each.unit) for each in measures}}
    )
    cells: dict[str, list[str]] = {}
    forms: list[str] = []
    for column in [*table.groups, *table.columns]:
        if column == "not_ok" and not rows[column].any():
            continue
        if column == "interval":
            form = forms[-1]
            cells[table.interval] = [
                "--" if pd.isna(low) else f"[{figure(low, form)}, {figure(high, form)}]"
                for low, high in zip(rows["low"], rows["high"], strict=True)
            ]
        else:
            heading, form = (COLUMNS | table.headings)[column]
            if form == NAME:
                names = short_names(rows[column].fillna(""))
                cells[heading] = [names[name] or "--" for name in rows[column].fillna("")]
            else:
                cells[heading] = [figure(value, form) for value in rows[column]]
        forms.append(form)
    alignment = "".join("l" if form == NAME else "r" for form in forms)
    return f"% {table.title}\n" + booktabs(cells, alignment, len(table.groups))
