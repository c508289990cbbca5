"""The page's leaderboard: the scores and verdicts of each dataset and variant, and who is ahead across datasets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from fairtrial.analysis.decision import OPPOSITE
from fairtrial.analysis.results import RankedBy, StudyResults, best_first, rows_like
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Figure, Section, Table, Text
from fairtrial.report.plots.search import SYMBOLS
from fairtrial.report.presenter import Presenter
from fairtrial.report.sentences import is_small, leaders, margin_words, may_be_best_sentence, ranks_differ_sentence
from fairtrial.report.tables import mean_ranks_table, rank_pairs_table, verdicts_table
from fairtrial.wording import NO_VALUE, capital, count, number

MOST_PAIRS = 15  # more are shown as a matrix, with the table folded away
KEY = (
    "On one dataset, two methods are equivalent if the interval of their difference lies within ±{}. Otherwise one is "
    "better if Holm's adjusted p is below 0.05. Anything else is undecided, which does not mean equal."
)


def leaderboard(presenter: Presenter, figures: list[Figure]) -> list[Block]:
    results = presenter.results
    analysis = results.analysis
    small = is_small(results)
    blocks: list[Block] = list(map(Text, leaders(results)))
    blocks += show.galleries(figure for figure in figures if figure.kind == "leaderboard")
    others = [figure for figure in figures if figure.kind != "leaderboard"]
    if len(analysis.verdicts):
        blocks.append(Text(KEY.format(margin_words(results)), "note"))
    if small:
        for _, summary in analysis.summary.groupby(results.cell):
            first, content = summary.iloc[0], list(cell_blocks(presenter, summary))
            blocks.append(Section(results.cell_title(first), content, dataset=first["dataset"]))
    for ranked in analysis.rankings:
        if fairer := presenter.fairer_than(ranked):
            blocks.append(replace(fairer[1], folded=small))
        datasets = ranked.rows["dataset"].nunique()
        if small and datasets == 1:
            continue
        diagram = [figure for figure in others if _is_diagram_of(figure, ranked)]
        others = [figure for figure in others if figure not in diagram]
        title = ranked.title if ranked.labels else f"By {ranked.title.lower()}"
        content = list(_ranking(results, ranked, diagram))
        blocks.append(Section(title, content, folded=small or bool(ranked.caveat), aside=count(datasets, "dataset")))
    blocks.append(show.folded_gallery("More figures", others))
    if len(results.datasets) > 1:
        blocks.append(Text("All of this speaks of these datasets only. They are no random sample of others.", "note"))
    return blocks


def _is_diagram_of(figure: Figure, ranked: RankedBy) -> bool:
    variant, part = ranked.figure_names
    is_diagram = figure.kind == "critical-difference"
    return is_diagram and figure.variant == variant and f"_{part or ranked.measure.name}" in figure.path


def _ranking(results: StudyResults, ranked: RankedBy, diagram: list[Figure]) -> Iterator[Block]:
    analysis = results.analysis
    ranks, tests, pairs = map(ranked.own, (analysis.ranks, analysis.rank_tests, analysis.rank_pairs))
    first, methods = ranks.iloc[0], ranks["method"].tolist()
    yield Text(ranked.caveat)
    if first["datasets"] == 1 or len(methods) == 1:
        yield _grid(results, ranked, methods)
        return
    table = mean_ranks_table(ranks, "unscored", "one of its trials has no score")
    yield replace(table, caption=f"{table.caption} ({ranked.title.lower()})")
    yield Text(f"{may_be_best_sentence(ranks)} {ranks_differ_sentence(tests.iloc[0].to_dict())}")
    yield show.Gallery(diagram)
    remark = "The test can tell apart methods that the diagram joins."
    remark += f" Differences are taken as shares of the pair's mean, {results.pooling}." * ranked.measure.relative
    tested = rank_pairs_table(pairs, first["datasets"], remark)
    tested = replace(tested, caption=f"{tested.caption} ({ranked.title.lower()})")
    yield show.folded_table("Each pair across datasets", tested) if len(pairs) > MOST_PAIRS else tested
    yield Section("Means by dataset", [_grid(results, ranked, methods)], folded=True)


def _grid(results: StudyResults, ranked: RankedBy, methods: list[str]) -> Table:
    measure, rows = ranked.measure, ranked.rows
    note = "The best of each row is bold; whether its lead is real is told under each dataset." * (not ranked.caveat)
    if rows["value"].isna().any():
        note += f" {NO_VALUE}: a trial has no score, so there is no mean."
    keys = [column for column in results.cell if column not in ranked.labels]
    return grid_table(f"Mean {measure.label}", rows, keys, methods, measure.sign, measure.text, note.strip())


def grid_table(
    caption: str,
    table: pd.DataFrame,
    keys: list[str],
    methods: list[str],
    sign: int,
    as_text: Callable[[float], str],
    note: str,
) -> Table:
    """Of the column `value`: a row for each value of `keys`, and a column a method."""
    rows = []
    for names, group in table.groupby(keys):
        by_method = group.set_index("method")
        best = (sign * by_method["value"]).max()
        cells = [Cell(", ".join(names), "name", dataset=names[0])]
        for method in methods:
            value, not_ok = by_method.at[method, "value"], by_method.at[method, "not_ok"]
            text = as_text(value) + (f" ({not_ok} not ok)" if not_ok else "")
            style = "number" + " best" * bool(sign * value == best) + " fault" * bool(not_ok)
            cells.append(Cell(text, style, value=value))
        rows.append(cells)
    header = [Cell("Dataset"), *(Cell(method, "number", method) for method in methods)]
    return Table(caption, header, rows, note, "grid")


def cell_blocks(presenter: Presenter, summary: pd.DataFrame) -> Iterator[Block]:
    """The scores and the verdicts of one dataset and variant."""
    results = presenter.results
    summary = best_first(results, summary)
    verdicts = rows_like(results.analysis.verdicts, summary.iloc[0], results.cell)
    table = verdicts_table(verdicts, partial(results.measure_of(summary).text, signed=True), {}, show.usual("note"))
    yield _scores(presenter, summary)
    if len(verdicts) > MOST_PAIRS:
        yield _verdict_matrix(summary["method"].tolist(), verdicts)
        yield show.folded_table("Each pair, with its interval", table)
    else:
        yield table


def _scores(presenter: Presenter, summary: pd.DataFrame) -> Table:
    results = presenter.results
    measure = results.measure_of(summary)
    as_score = measure.text
    columns = {
        **show.usual("method"),
        "Mean": show.figure("mean", as_score),
        "SD": show.figure("sd", as_score),
        "Median": show.figure("median", as_score),
        **show.usual("not_ok"),
        "Seconds": show.figure("seconds", partial(number, digits=2)),
    }
    own_columns, notes = presenter.score_columns(summary)
    for row in summary[summary["unscored"] > 0].itertuples():
        rest = f" (the rest average {as_score(row.survivors_mean)})" if row.unscored < row.trials else ""
        notes.append(f"{row.method} has no score in {row.unscored} of {count(row.trials, 'trial')}{rest}.")
    direction = "higher" if measure.higher_is_better else "lower"
    caption = f"{capital(measure.label)} over {count(summary['trials'].iloc[0], 'trial')}; {direction} is better"
    return show.table(caption, summary, columns | own_columns, " ".join(notes))


def _verdict_matrix(methods: list[str], verdicts: pd.DataFrame) -> Table:
    outcomes = {(row.a, row.b): row.verdict for row in verdicts.itertuples()}
    outcomes |= {(b, a): OPPOSITE[outcome] for (a, b), outcome in outcomes.items()}

    def cell(a: str, b: str) -> Cell:
        outcome = outcomes.get((a, b))
        return Cell(SYMBOLS[outcome], outcome, hint=f"{a} against {b}: {outcome}") if outcome else Cell("")

    key = ", ".join(f"{symbol} {outcome}" for outcome, symbol in SYMBOLS.items())
    rows = [[show.method_cell(a), *(cell(a, b) for b in methods)] for a in methods]
    header = [Cell(""), *map(Cell, methods)]
    return Table("Verdicts: each row against each column", header, rows, f"{key}.", "matrix tall")
