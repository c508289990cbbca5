"""The page's scores and verdicts of one dataset and variant."""

from functools import partial

import pandas as pd

from fairtrial.analysis.measure import MEASURES
from fairtrial.analysis.scores import cell_columns
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.verdicts import OPPOSITE
from fairtrial.analysis.wording import (
    capital,
    count,
    millions,
    number,
    p_value,
    score,
)
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Table, Text
from fairtrial.report.page.cells import best_first, rows_like
from fairtrial.runs.results import StudyResults

MOST_PAIRS = 15  # more are shown as a matrix, with the table folded away
SYMBOLS = {"better": "▲", "worse": "▼", "equivalent": "=", "undecided": "?"}


def cell_blocks(results: StudyResults, analysis: Analysis, summary: pd.DataFrame) -> list[Block]:
    """The scores and the verdicts of one dataset and variant."""
    summary = best_first(summary)
    verdicts = rows_like(analysis.verdicts, summary.iloc[0], cell_columns(results))
    blocks: list[Block] = [_scores(summary)]
    if len(verdicts) > MOST_PAIRS:
        details = Section("Each pair, with its interval", [_verdicts(verdicts)], folded=True, aside=str(len(verdicts)))
        decided = (verdicts["verdict"] != "undecided").any()
        blocks += [
            _verdict_matrix(summary["method"].tolist(), verdicts) if decided else _all_undecided(verdicts),
            details,
        ]
    elif len(verdicts):
        blocks.append(_verdicts(verdicts))
    return blocks


def _scores(summary: pd.DataFrame) -> Table:
    measure = MEASURES[summary["measure"].iloc[0]]
    as_score = partial(score, measure=measure)
    columns = {
        "Method": show.method(),
        "Mean": show.figure("mean", as_score),
        "SD": show.figure("sd", as_score),
        "Median": show.figure("median", as_score),
        "Not ok": show.faults(),
        "Seconds": show.figure("seconds", partial(number, digits=2)),
    }
    notes = []
    if "work" in summary:
        columns |= {"Work": show.figure("work", millions), "Never fired": show.whole("never_fired")}
        notes.append(
            "Errors are squared error percentages. "
            "Seconds and work (millions of connection traversals) are means, up to the lowest validation error. "
            "Never fired: trials that ended before the stopping rule fired."
        )
        if len(set(summary["engine"]) - {""}) > 1:
            columns["Engine"] = show.words("engine")
            notes.append("Seconds do not compare between compiled and plain-Python methods; work does.")
    for row in summary[summary["unscored"] > 0].itertuples():
        rest = f" (the rest average {as_score(row.survivors_mean)})" if row.unscored < row.trials else ""
        notes.append(f"{row.method} has no score in {row.unscored} of {count(row.trials, 'trial')}{rest}.")
    direction = "higher" if measure.higher_is_better else "lower"
    caption = f"{capital(measure.label)} over {count(summary['trials'].iloc[0], 'trial')}; {direction} is better"
    return show.table(caption, summary, columns, " ".join(notes))


def _verdicts(verdicts: pd.DataFrame) -> Table:
    as_gap = partial(score, measure=MEASURES[verdicts["measure"].iloc[0]], signed=True)
    columns = {
        "A": show.method("a"),
        "is": show.verdict(),
        "against B": show.method("b"),
        "A − B": show.figure("difference", as_gap),
        "95% interval": show.interval(as_gap),
        "p (Holm)": show.figure("p_holm", p_value),
        "Not ok": show.faults(),
        "Note": show.words("note", "prose"),
    }
    return show.table("Verdicts", verdicts, columns)


def _all_undecided(verdicts: pd.DataFrame) -> Text:
    text = f"All {len(verdicts)} pairs are undecided."
    if len(needed := verdicts["trials_needed"].dropna()):
        text += f" The clearest might be settled by about {needed.min()} trials in all."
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
