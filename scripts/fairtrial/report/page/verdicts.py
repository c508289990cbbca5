"""The page's scores and verdicts of one dataset and variant."""

from functools import partial

import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.verdicts import OPPOSITE, with_adjusted_interval
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Table, Text
from fairtrial.report.page.cells import best_first, rows_like
from fairtrial.report.plots.search import SYMBOLS
from fairtrial.stats.comparisons import p_value
from fairtrial.wording import (
    capital,
    count,
    number,
)

MOST_PAIRS = 15  # more are shown as a matrix, with the table folded away


def cell_blocks(results: StudyResults, analysis: Analysis, summary: pd.DataFrame) -> list[Block]:
    """The scores and the verdicts of one dataset and variant."""
    summary = best_first(results, summary)
    verdicts = rows_like(analysis.verdicts, summary.iloc[0], results.cell)
    blocks: list[Block] = [_scores(results, summary)]
    if len(verdicts) > MOST_PAIRS:
        details = Section(
            "Each pair, with its interval", [_verdicts(results, verdicts)], folded=True, aside=str(len(verdicts))
        )
        decided = (verdicts["verdict"] != "undecided").any()
        blocks += [
            _verdict_matrix(summary["method"].tolist(), verdicts) if decided else _all_undecided(verdicts),
            details,
        ]
    elif len(verdicts):
        blocks.append(_verdicts(results, verdicts))
    return blocks


def _scores(results: StudyResults, summary: pd.DataFrame) -> Table:
    measure = results.measure_of(summary)
    as_score = measure.text
    columns = {
        "Method": show.method(),
        "Mean": show.figure("mean", as_score),
        "SD": show.figure("sd", as_score),
        "Median": show.figure("median", as_score),
        "Not ok": show.faults(),
        "Seconds": show.figure("seconds", partial(number, digits=2)),
    }
    own_columns, notes = results.presenter().score_columns(summary)
    for row in summary[summary["unscored"] > 0].itertuples():
        rest = f" (the rest average {as_score(row.survivors_mean)})" if row.unscored < row.trials else ""
        notes.append(f"{row.method} has no score in {row.unscored} of {count(row.trials, 'trial')}{rest}.")
    direction = "higher" if measure.higher_is_better else "lower"
    caption = f"{capital(measure.label)} over {count(summary['trials'].iloc[0], 'trial')}; {direction} is better"
    return show.table(caption, summary, columns | own_columns, " ".join(notes))


def _verdicts(results: StudyResults, verdicts: pd.DataFrame) -> Table:
    as_gap = partial(results.measure_of(verdicts).text, signed=True)
    columns = {
        "A": show.method("a"),
        "is": show.verdict(),
        "against B": show.method("b"),
        "A − B": show.figure("difference", as_gap),
        "Interval": show.interval(as_gap),
        "p (Holm)": show.figure("p_holm", p_value),
        "Not ok": show.faults(),
        "Note": show.words("note", "prose"),
    }
    shown = with_adjusted_interval(verdicts)
    note = (
        "The 95% interval." if len(verdicts) == 1 else "Intervals are wider than 95%: like p, they allow for the pairs."
    )
    return show.table("Verdicts", shown, columns, note)


def _all_undecided(verdicts: pd.DataFrame) -> Text:
    text = f"All {len(verdicts)} pairs are undecided."
    if len(sizes := verdicts["detectable"].dropna()):
        text += f" These data could typically have shown a difference of {number(sizes.median(), 2)} or more."
    if verdicts["b"].nunique() > 1:
        text += " Testing only against the baseline (“comparisons: baseline”) gives each test more power."
    return Text(text)


def _verdict_matrix(methods: list[str], verdicts: pd.DataFrame) -> Table:
    outcomes = {(row.a, row.b): row.verdict for row in verdicts.itertuples()}
    outcomes |= {(b, a): OPPOSITE[outcome] for (a, b), outcome in outcomes.items()}

    def cell(a: str, b: str) -> Cell:
        outcome = outcomes.get((a, b))
        return Cell(SYMBOLS[outcome], outcome, hint=f"{a} against {b}: {outcome}") if outcome else Cell("")

    key = ", ".join(f"{symbol} {outcome}" for outcome, symbol in SYMBOLS.items())
    return show.matrix("Verdicts: each row against each column", methods, cell, f"{key}.")
