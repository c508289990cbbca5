"""The page's section on what tuning bought, and at which budgets the verdicts change."""

from collections.abc import Iterator

import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.report.figure import Figure
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Bullets, Cell, Section, Text
from fairtrial.report.page.cautions import OF_TUNING
from fairtrial.wording import count

UNITS = {"draws": "draw", "seconds": "CPU second"}
MOST_OPEN = 8  # rows or sentences


def tuning(results: StudyResults, of_grids: list[Figure], figures: list[Figure]) -> Iterator[Block]:
    analysis = results.analysis
    if (analysis.search_curves["draws"] > 1).any():
        changes = verdict_changes(analysis.search_verdicts, results.cell)
        yield Text(_lead(results, changes))
        yield from show.by_dataset([figure for figure in figures if figure.kind == "search"])
        if len(changes):
            columns = {
                "Dataset": lambda row: Cell(results.cell_title(pd.Series(row._asdict())), "name", dataset=row.dataset),
                "A": show.method("a"),
                "against B": show.method("b"),
                "At equal": show.words("by"),
                "A is": show.words("history", "setting"),
            }
            note = "Each budget is tested by itself, so a verdict that comes and goes may be chance."
            table = show.table("Verdicts that change with the budget", changes, columns, note)
            yield Section("Each verdict that changes", [table], folded=True, aside=str(len(changes)))
    yield from show.folded_gallery("The score against the number of a grid's settings that were tried", of_grids)
    findings = analysis.audit_findings[analysis.audit_findings["kind"].isin(OF_TUNING)]
    if sentences := [f"{row.dataset}: {row.finding}" for row in findings.itertuples()]:
        folded = len(sentences) > MOST_OPEN
        yield Section("Where could the tuning be better?", [Bullets(sentences)], folded, str(len(sentences)) * folded)


def verdict_changes(verdicts: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    """A row for each pair and kind of budget whose verdict is not the same throughout."""
    keys, rows = [*cell, "a", "b", "by"], []
    for names, own in verdicts.sort_values("budget").groupby(keys):
        if len(turns := own[own["verdict"] != own["verdict"].shift()]) > 1:
            steps = (
                f"{row.verdict} from {row.budget:,g} {UNITS[row.by]}{'s' * (row.budget != 1)}"
                for row in turns.itertuples()
            )
            rows.append((*names, "; ".join(steps), {"better", "worse"} <= set(turns["verdict"])))
    return pd.DataFrame(rows, columns=[*keys, "history", "reverses"])


def _lead(results: StudyResults, changes: pd.DataFrame) -> str:
    pair = [*results.cell, "a", "b"]
    opening = "Each method with a search space tried its default, and then random settings."
    if not (pairs := len(results.analysis.search_verdicts.drop_duplicates(pair))):
        return opening
    if changes.empty:
        return f"{opening} No verdict would have been different at any of the smaller budgets that were tested."
    changed, reversed_ = (len(rows.drop_duplicates(pair)) for rows in (changes, changes[changes["reverses"]]))
    turned = f"{reversed_} of them" if reversed_ else "none of them"
    return (
        f"{opening} Of {count(pairs, 'verdict')}, {changed} would have been different with a smaller budget; "
        f"{turned} would have named the other method as the better."
    )
