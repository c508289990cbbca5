"""The sections of the page that only an optimiser study has."""

from collections.abc import Iterator

import pandas as pd

from fairtrial.optimisers.report.units import error_units
from fairtrial.optimisers.results import TEST_ERROR, OptimiserAnalysis, OptimiserResults
from fairtrial.optimisers.study import OptimiserStudy
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Text
from fairtrial.report.page.leaderboard import grid_table, mean_ranks_table
from fairtrial.wording import NO_VALUE, count, number, percent


def matching_blocks(results: OptimiserResults) -> Iterator[Block]:
    analysis = results.analysis
    baseline, ranks = results.study.baseline, analysis.matching_ranks
    yield Text(
        f"How much work does each optimiser need to do about as well as {baseline}? It has matched {baseline} once its "
        f"validation error is within {100 * results.margin(TEST_ERROR):g}% of the lowest that {baseline} reached in "
        "the same trial. This ranking is in matching_ranks.csv, and not in ranks.csv."
    )
    methods = ranks["method"].tolist()
    note = f"{NO_VALUE}: half the trials or more never get there."
    grid = grid_table(
        f"Median work, as a multiple of {baseline}'s",
        analysis.matching_work.assign(value=analysis.matching_work["times_baseline"]),
        results.cell,
        methods,
        -1,
        lambda value: number(value, 2),
        note,
    )
    if ranks["datasets"].iloc[0] == 1:
        yield grid
        return
    yield mean_ranks_table(ranks, "unmatched", "half its trials or more on one network never get there")
    yield Section("Medians by dataset", [grid], folded=True)


def stopping_rules(analysis: OptimiserAnalysis, study: OptimiserStudy) -> list[Block]:
    summary, rules = analysis.summary, analysis.stopping_rules
    scored = summary["trials"].sum() - summary["unscored"].sum()
    if not scored:
        return []
    never = summary["never_fired"].sum()
    text = "A network that trains for too long wastes work, and may get worse on new rows. "
    text += f"This study's own stopping rule fired in {scored - never:,} of {count(scored, 'scored run')}"
    text += f", and never in the other {never:,}. " if never else ". "
    text += (
        "Below, other rules (Prechelt's, of 1998) are tried on the same runs: how many epochs would each have spent, "
    )
    text += "and how much higher would the test error have been than with the best weights of the whole run?"
    if study.stopping.ends_run:
        text += " Runs ended when the study's own rule fired, so a rule that would stop later cannot be seen."
    if "PQ" not in set(rules["family"]):
        text += " The curves are too coarse to replay the PQ rules."
    columns = {
        "Rule": show.words("rule"),
        "Epochs": show.figure("epochs"),
        "Of the whole run": show.figure("epochs_share", percent),
        "Test error lost": show.figure("error_lost_share", _signed_percent),
        "Ended first": lambda row: Cell(f"{row.never_fired:,} of {row.runs - row.unscored:,}", "number"),
        "Not ok": show.faults(),
        "Left out": show.faults("left_out"),
    }
    note = (
        "The explorer below shows a GL rule, a PQ rule or an UP rule at work on one run. "
        "Ended first: runs that ended before the rule fired; they count with all their epochs and no loss."
    )
    if rules["left_out"].any():
        note += " Left out of the means: a method's runs on a dataset and network where one of them has no score."
    return [Text(text), show.table("Means over methods and datasets", rules, columns, note)]


def _signed_percent(share: float) -> str:
    return NO_VALUE if pd.isna(share) else f"{share:+z.1%}".replace("-", "−")


def sanity(analysis: OptimiserAnalysis) -> list[Block]:
    cells = analysis.sanity.groupby(["dataset", "architecture"], as_index=False)
    table = cells.first().assign(
        lowest=cells["test_error"].min()["test_error"],
        highest=cells["test_error"].max()["test_error"],
        not_ok=cells["not_ok"].sum()["not_ok"],
    )
    errors = {"Best method": show.figure("lowest"), "Worst": show.figure("highest")}
    if analysis.sanity["method"].nunique() == 1:
        errors = {"This study": show.figure("lowest")}
    columns = {"Dataset": show.words("dataset", "name"), "Network": show.words("architecture")} | errors
    columns |= {"Mean predictor": show.figure("mean_predictor")}
    note = f"Errors are {error_units(analysis.summary)}."
    if table["prechelt_linear"].notna().any():
        columns |= {"Prechelt, linear": show.figure("prechelt_linear"), "Prechelt, multilayer": _multilayer}
        note += " Published errors: L. Prechelt, Proben1, Technical Report 21/94, Universität Karlsruhe, 1994."
        if not analysis.audit["fixed_split"].all():
            note += " They are for each file's own split, so with other splits this is a rough check."
    if analysis.sanity["test_error"].isna().any():
        note += " Methods that lack a score in some trial are left out."
    text = Text("Did the networks learn anything? Their test error should be well below the mean predictor's.")
    return [text, show.table("Mean test error", table, columns | {"Not ok": show.faults()}, note)]


def _multilayer(row: pd.Series) -> Cell:
    network = f" ({row.prechelt_architecture})" if row.prechelt_architecture else ""
    return Cell(number(row.prechelt_multilayer) + network, "number")
