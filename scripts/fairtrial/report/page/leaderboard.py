"""The page's leaderboard: who is ahead, across datasets."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from fairtrial.analysis.rank_wording import elo_sentence, may_be_best_sentence, ranks_differ_sentence
from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.report.figure import Figure
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Bullets, Cell, Section, Table, Text
from fairtrial.report.page.cells import is_small, margin_words
from fairtrial.report.page.headline import leaders
from fairtrial.report.page.verdicts import MOST_PAIRS, cell_blocks
from fairtrial.stats.comparisons import datasets_needed, p_value
from fairtrial.stats.metrics import Measure
from fairtrial.wording import NO_VALUE, chance, count, percent


def leaderboard(results: StudyResults, analysis: Analysis, figures: list[Figure]) -> list[Block]:
    small = is_small(results, analysis)
    blocks: list[Block] = [Bullets(list(leaders(results, analysis)))]
    blocks += show.galleries(figure for figure in figures if figure.kind == "leaderboard")
    others = [figure for figure in figures if figure.kind != "leaderboard"]
    if len(analysis.verdicts):
        blocks.append(Text(_key(results, analysis), "note"))
    if small:
        for _, summary in analysis.summary.groupby(results.cell):
            first, content = summary.iloc[0], cell_blocks(results, analysis, summary)
            blocks.append(Section(results.cell_title(first), content, dataset=first["dataset"]))
    for ranked in analysis.rankings:
        if fairer := results.presenter().fairer_than(ranked):
            blocks.append(replace(fairer[1], folded=small))
        datasets = ranked.rows["dataset"].nunique()
        if small and datasets == 1:
            continue
        diagram = [figure for figure in others if _is_diagram_of(figure, ranked)]
        others = [figure for figure in others if figure not in diagram]
        title = ranked.title if ranked.labels else f"By {ranked.title.lower()}"
        content = list(_ranking(results, analysis, ranked, diagram))
        blocks.append(Section(title, content, folded=small or bool(ranked.caveat), aside=count(datasets, "dataset")))
    blocks += show.folded_gallery("More figures", others)
    if len(results.datasets) > 1:
        blocks.append(Text("All of this speaks of these datasets only. They are no random sample of others.", "note"))
    return blocks


def _is_diagram_of(figure: Figure, ranked: RankedBy) -> bool:
    variant, part = ranked.figure_names
    return (figure.kind, figure.variant) == (
        "critical-difference",
        variant,
    ) and f"_{part or ranked.measure.name}" in figure.path


def _key(results: StudyResults, analysis: Analysis) -> str:
    size = margin_words(results, analysis)
    return (
        f"On one dataset, two methods are equivalent if the interval of their difference lies within ±{size}. "
        "Otherwise one is better if Holm's adjusted p is below 0.05. Anything else is undecided, "
        "which does not mean equal."
    )


def _ranking(results: StudyResults, analysis: Analysis, ranked: RankedBy, diagram: list[Figure]) -> Iterator[Block]:
    ranks, tests, pairs, wins = map(
        ranked.own, (analysis.ranks, analysis.rank_tests, analysis.rank_pairs, analysis.wins)
    )
    first, methods = ranks.iloc[0], ranks["method"].tolist()
    yield from [Text(ranked.caveat)] * bool(ranked.caveat)
    if first["datasets"] == 1 or len(methods) == 1:
        yield _grid(results, ranked, methods)
        return
    yield mean_ranks_table(ranks, "unscored", "one of its trials has no score")
    yield Text(f"{may_be_best_sentence(ranks)} {ranks_differ_sentence(tests.iloc[0].to_dict())}")
    yield from [show.Gallery(diagram)] * bool(diagram)
    tested = _rank_pairs(pairs, results, ranked.measure, first["datasets"])
    yield Section("Each pair across datasets", [tested], True, str(len(pairs))) if len(pairs) > MOST_PAIRS else tested
    records = {(row.a, row.b): f"{row.wins}–{row.ties}–{row.losses}" for row in wins.itertuples()}
    caption = "Datasets on which the row's mean wins, ties and loses against the column's"
    matrix = show.matrix(caption, methods, lambda a, b: Cell(records.get((a, b), "")))
    yield Section("Wins, ties and losses", [matrix], folded=True)
    yield Section("Means by dataset", [_grid(results, ranked, methods)], folded=True)


def mean_ranks_table(ranks: pd.DataFrame, last: str, cause: str) -> Table:
    columns = {
        "Method": show.method(),
        "Mean rank": show.figure("mean_rank", "{:.2f}".format),
        "95% interval": show.interval("{:.1f}".format),
        "May be best": lambda row: Cell("yes" if row.may_be_best else "no"),
        "Elo": show.figure("elo", lambda elo: "" if pd.isna(elo) else f"{elo:.0f}"),
        "Win rate": show.figure("win_rate", percent),
        "Not ok": show.faults(),
        "Put last on": show.faults(last),
    }
    note = f"The interval comes from resampling the datasets; with few of them it is too narrow. {elo_sentence(ranks)}"
    if ranks[last].any():
        note += f" A method is put last on a dataset where {cause}."
    return show.table(f"Mean ranks over {count(ranks['datasets'].iloc[0], 'dataset')}; 1 is best", ranks, columns, note)


def _rank_pairs(pairs: pd.DataFrame, results: StudyResults, measure: Measure, datasets: int) -> Table:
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
    if measure.relative:
        note += f" Differences are taken as shares of the pair's mean, {results.pooling}."
    if datasets < (needed := datasets_needed(len(pairs))):
        note += f" With {count(len(pairs), 'comparison')}, a verdict takes at least {needed} datasets."
        note += " On so few, the probabilities are too sure."
    return show.table("Verdicts across datasets", pairs, columns, note)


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
