"""The page's first section: who is ahead, across datasets."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from fairtrial.analysis.design import datasets_needed
from fairtrial.analysis.measure import MEASURES, WORK, margin_of
from fairtrial.analysis.scores import cell_columns
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.wording import NO_VALUE, chance, count, friedman_sentence, millions, number, p_value, score
from fairtrial.report.figure import Figure
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Table, Text
from fairtrial.report.page.cells import cell_title, is_small, rows_like
from fairtrial.report.page.verdicts import MOST_PAIRS, cell_blocks
from fairtrial.runs.results import StudyResults

TITLES = {"test_error": "By test error", "work": "By work to each run's own best"}


def leaderboard(results: StudyResults, analysis: Analysis, figures: list[Figure]) -> list[Block]:
    small = is_small(results, analysis)
    blocks = show.galleries(figure for figure in figures if figure.kind == "leaderboard")
    others = [figure for figure in figures if figure.kind != "leaderboard"]
    if len(analysis.verdicts):
        blocks.append(Text(_key(results), "note"))
    if small:
        for _, summary in analysis.summary.groupby(cell_columns(results)):
            blocks.append(Section(cell_title(summary.iloc[0]), cell_blocks(results, analysis, summary)))
    for ranking, ranks in analysis.ranks.groupby("ranking", sort=False):
        first = ranks.iloc[0]
        by_work = first["measure"] == WORK.name
        if by_work and len(analysis.matching_work):
            title = f"By work to match {results.study.baseline}"
            blocks.append(Section(title, list(_matching(results, analysis)), folded=small))
        if small and first["datasets"] == 1:
            continue
        diagram = [figure for figure in others if _is_diagram_of(figure, first)]
        others = [figure for figure in others if figure not in diagram]
        title = ranking.capitalize() if "task" in first else TITLES[first["measure"]]
        content = list(_ranking(results, analysis, ranks, diagram))
        blocks.append(Section(title, content, folded=small or by_work, aside=count(first["datasets"], "dataset")))
    blocks += show.folded_gallery("What tuning buys", [figure for figure in others if figure.kind == "tuning"])
    blocks += show.folded_gallery("More figures", [figure for figure in others if figure.kind != "tuning"])
    if len(results.datasets) > 1:
        blocks.append(Text("All of this speaks of these datasets only. They are no random sample of others.", "note"))
    return blocks


def _is_diagram_of(figure: Figure, ranking: pd.Series) -> bool:
    subject = ranking.get("task", ranking["measure"])
    same_variant = figure.variant == ranking.get("preprocessing")
    return figure.kind == "critical-difference" and same_variant and f"_{subject}" in figure.path


def _key(results: StudyResults) -> str:
    margin = margin_of(results.study)
    size = (
        f"{margin:g} of R² or AUC" if results.study.kind == "models" else f"{margin * 100:g}% of the pair's mean error"
    )
    return (
        f"On one dataset, two methods are equivalent if the 95% interval of their difference lies within ±{size}. "
        "Otherwise one is better if Holm's adjusted p is below 0.05. Anything else is undecided, "
        "which does not mean equal."
    )


def _ranking(results: StudyResults, analysis: Analysis, ranks: pd.DataFrame, diagram: list[Figure]) -> Iterator[Block]:
    first, methods = ranks.iloc[0], ranks["method"].tolist()
    tests, pairs, wins = (
        rows_like(table, first, ["ranking"]) for table in (analysis.rank_tests, analysis.rank_pairs, analysis.wins)
    )
    summary = rows_like(analysis.summary, first, results.variant_columns if "task" in first else [])
    by_work = first["measure"] == WORK.name
    if by_work:
        yield Text("Work up to a run's lowest validation error. Beware: a method that learns little gets there early.")
    if first["datasets"] == 1 or len(methods) == 1:
        yield _grid(summary, methods, by_work)
        return
    cause = "one of its trials diverged or has no score" if by_work else "one of its trials has no score"
    yield _mean_ranks(ranks, "unscored", cause)
    yield Text(friedman_sentence(tests.iloc[0].to_dict()))
    yield from [show.Gallery(diagram)] * bool(diagram)
    tested = _rank_pairs(pairs, results, first["datasets"])
    yield Section("Each pair across datasets", [tested], True, str(len(pairs))) if len(pairs) > MOST_PAIRS else tested
    records = {(row.a, row.b): f"{row.wins}–{row.ties}–{row.losses}" for row in wins.itertuples()}
    caption = "Datasets on which the row's mean wins, ties and loses against the column's"
    matrix = show.matrix(caption, methods, lambda a, b: Cell(records.get((a, b), "")))
    yield Section("Wins, ties and losses", [matrix], folded=True)
    yield Section("Means by dataset", [_grid(summary, methods, by_work)], folded=True)


def _matching(results: StudyResults, analysis: Analysis) -> Iterator[Block]:
    baseline, ranks = results.study.baseline, analysis.matching_ranks
    yield Text(
        f"The work until a run's validation error first comes within {100 * margin_of(results.study):g}% of the lowest "
        f"that {baseline} reached in the same trial. Work counts connection traversals, so it compares between "
        "compiled and plain-Python methods, as seconds do not."
    )
    methods = ranks["method"].tolist()
    note = f"{NO_VALUE}: half the trials or more never get there."
    grid = _by_cell(
        f"Median work, as a multiple of {baseline}'s",
        analysis.matching_work,
        methods,
        "times_baseline",
        -1,
        lambda value: number(value, 2),
        note,
    )
    if ranks["datasets"].iloc[0] == 1:
        yield grid
        return
    yield _mean_ranks(ranks, "unmatched", "half its trials or more on one network never get there")
    yield Section("Medians by dataset", [grid], folded=True)


def _mean_ranks(ranks: pd.DataFrame, last: str, cause: str) -> Table:
    columns = {
        "Method": show.method(),
        "Mean rank": show.figure("mean_rank", "{:.2f}".format),
        "95% interval": show.interval("{:.1f}".format),
        "Not ok": show.faults(),
        "Put last on": show.faults(last),
    }
    note = "The interval comes from resampling the datasets; with few of them it is too narrow."
    if ranks[last].any():
        note += f" A method is put last on a dataset where {cause}."
    return show.table(f"Mean ranks over {count(ranks['datasets'].iloc[0], 'dataset')}; 1 is best", ranks, columns, note)


def _rank_pairs(pairs: pd.DataFrame, results: StudyResults, datasets: int) -> Table:
    columns = {
        "A": show.method("a"),
        "is": show.verdict(),
        "against B": show.method("b"),
        "Wins–ties–losses": lambda row: Cell(f"{row.wins}–{row.ties}–{row.losses}", "number"),
        "p (Holm)": show.figure("p_holm", p_value),
        "P(better)": show.figure("p_better", chance),
        "P(equivalent)": show.figure("p_equivalent", chance),
        "P(worse)": show.figure("p_worse", chance),
        "Not ok": show.faults(),
        "Note": show.words("note", "prose"),
    }
    note = (
        "The verdict and p are from Wilcoxon's signed-rank test, which can tell apart methods that the diagram joins. "
        "The three probabilities are from its Bayesian form, in which a difference within the margin counts as none."
    )
    if results.study.kind == "optimisers":
        note += " Differences are taken as shares of the pair's mean, after averaging architectures."
    if datasets < (needed := datasets_needed(len(pairs))):
        note += f" With {count(len(pairs), 'comparison')}, a verdict takes at least {needed} datasets."
        note += " On so few, the probabilities are too sure."
    return show.table("Verdicts across datasets", pairs, columns, note)


def _grid(summary: pd.DataFrame, methods: list[str], by_work: bool) -> Table:
    measure = WORK if by_work else MEASURES[summary["measure"].iloc[0]]
    column, caption = ("work", "Mean work, in millions") if by_work else ("mean", f"Mean {measure.label}")
    note = "The best of each row is bold; whether its lead is real is told under each dataset." * (not by_work)
    if summary[column].isna().any():
        note += f" {NO_VALUE}: a trial has no score, so there is no mean."
    as_text = millions if by_work else partial(score, measure=measure)
    return _by_cell(caption, summary, methods, column, measure.sign, as_text, note.strip())


def _by_cell(
    caption: str,
    table: pd.DataFrame,
    methods: list[str],
    column: str,
    sign: int,
    as_text: Callable[[float], str],
    note: str,
) -> Table:
    """A row a dataset and network, and a column a method."""
    rows = []
    for names, group in table.groupby(["dataset", "architecture"] if "architecture" in table else ["dataset"]):
        by_method = group.set_index("method")
        best = (sign * by_method[column]).max()
        cells = [Cell(", ".join(names), "name")]
        for method in methods:
            value, not_ok = by_method.at[method, column], by_method.at[method, "not_ok"]
            text = as_text(value) + (f" ({not_ok} not ok)" if not_ok else "")
            cells.append(Cell(text, "number" + " best" * bool(sign * value == best) + " fault" * bool(not_ok)))
        rows.append(cells)
    header = [Cell("Dataset"), *(Cell(method, "number", method) for method in methods)]
    return Table(caption, header, rows, note, "grid")
