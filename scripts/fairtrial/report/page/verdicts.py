"""The page's leaderboards and verdicts: of one dataset and variant, and across datasets."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from fairtrial.analysis.measure import MEASURES, WORK, margin_of
from fairtrial.analysis.scores import cell_columns
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.verdicts import OPPOSITE
from fairtrial.analysis.wording import NO_VALUE, chance, count, friedman_sentence, number, p_value, score
from fairtrial.report.figure import Figure
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Table, Text
from fairtrial.report.page.headline import best_first, cell_title, is_small, rows_like
from fairtrial.runs.results import StudyResults

MOST_PAIRS = 15  # more are shown as a matrix, with the table folded away
SYMBOLS = {"better": "▲", "worse": "▼", "equivalent": "=", "undecided": "?"}


def leaderboard(results: StudyResults, analysis: Analysis, figures: list[Figure]) -> list[Block]:
    blocks: list[Block] = [Text(_key(results), "note")] if len(analysis.verdicts) else []
    if is_small(results, analysis):
        for _, summary in analysis.summary.groupby(cell_columns(results)):
            blocks.append(Section(cell_title(summary.iloc[0]), cell_blocks(results, analysis, summary)))
        return [*blocks, *show.galleries(figures)]
    for ranking, ranks in analysis.ranks.groupby("ranking", sort=False):
        title = ranking.capitalize() if results.study.kind == "models" else f"By {ranking}"
        blocks.append(Section(title, list(_ranking(results, analysis, ranks))))
    caution = "Ranks and tests speak of these datasets only. They are not a random sample of any others."
    return [*blocks, *show.galleries(figures), Text(caution, "note")]


def cell_blocks(results: StudyResults, analysis: Analysis, summary: pd.DataFrame) -> list[Block]:
    """The scores and the verdicts of one dataset and variant."""
    summary = best_first(summary)
    verdicts = rows_like(analysis.verdicts, summary.iloc[0], cell_columns(results))
    blocks: list[Block] = [_scores(summary)]
    if len(verdicts) > MOST_PAIRS:
        details = Section("Each pair, with its interval", [_verdicts(verdicts)], folded=True, aside=str(len(verdicts)))
        blocks += [_verdict_matrix(summary["method"].tolist(), verdicts), details]
    elif len(verdicts):
        blocks.append(_verdicts(verdicts))
    return blocks


def _key(results: StudyResults) -> str:
    margin = margin_of(results.study)
    size = (
        f"{margin:g} of R² or AUC" if results.study.kind == "models" else f"{margin * 100:g}% of the pair's mean error"
    )
    return (
        f"On one dataset, two methods are equivalent if the 95% interval of their difference lies within ±{size}. "
        "Otherwise one is better if Holm's adjusted p is below 0.05. Anything else is undecided, which does not mean equal."
    )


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
        columns |= {"Work": show.figure("work"), "Never fired": show.whole("never_fired")}
        notes.append(
            "Seconds and work (connection traversals) are means, up to the lowest validation error. "
            "Never fired: trials that ended before the stopping rule fired."
        )
        if len(set(summary["engine"]) - {""}) > 1:
            columns["Engine"] = show.words("engine")
            notes.append("Seconds do not compare between compiled and plain-Python methods; work does.")
    for row in summary[summary["unscored"] > 0].itertuples():
        rest = f" (the rest average {as_score(row.survivors_mean)})" if row.unscored < row.trials else ""
        notes.append(f"{row.method} has no score in {row.unscored} of {count(row.trials, 'trial')}{rest}.")
    direction = "higher" if measure.higher_is_better else "lower"
    caption = f"{_capital(measure.label)} over {count(summary['trials'].iloc[0], 'trial')}; {direction} is better"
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


def _verdict_matrix(methods: list[str], verdicts: pd.DataFrame) -> Table:
    outcomes = {(row.a, row.b): row.verdict for row in verdicts.itertuples()}
    outcomes |= {(b, a): OPPOSITE[outcome] for (a, b), outcome in outcomes.items()}

    def cell(a: str, b: str) -> Cell:
        outcome = outcomes.get((a, b))
        return Cell(SYMBOLS[outcome], outcome, hint=f"{a} against {b}: {outcome}") if outcome else Cell("")

    key = ", ".join(f"{symbol} {outcome}" for outcome, symbol in SYMBOLS.items())
    return _matrix("Verdicts: each row against each column", methods, cell, f"{key}.")


def _matrix(caption: str, methods: list[str], cell: Callable[[str, str], Cell], note: str = "") -> Table:
    rows = [[show.method_cell(a), *(cell(a, b) for b in methods)] for a in methods]
    return Table(caption, [Cell(""), *map(Cell, methods)], rows, note, "matrix" if len(methods) <= 5 else "matrix tall")


def _ranking(results: StudyResults, analysis: Analysis, ranks: pd.DataFrame) -> Iterator[Block]:
    first, methods = ranks.iloc[0], ranks["method"].tolist()
    tests, pairs, wins = (
        rows_like(table, first, ["ranking"]) for table in (analysis.rank_tests, analysis.rank_pairs, analysis.wins)
    )
    summary = rows_like(analysis.summary, first, results.variant_columns if "task" in first else [])
    by_work = first["measure"] == WORK.name
    if by_work:
        yield Text(
            "Connection traversals up to each run's lowest validation error. A method that learns little gets there early."
        )
    if first["datasets"] > 1 and len(methods) > 1:
        yield _mean_ranks(ranks)
        yield Text(friedman_sentence(tests.iloc[0].to_dict()))
        tested = _rank_pairs(pairs, results)
        if len(pairs) > MOST_PAIRS or by_work:
            yield Section("Each pair across datasets", [tested], folded=True, aside=str(len(pairs)))
        else:
            yield tested
        records = {(row.a, row.b): f"{row.wins}–{row.ties}–{row.losses}" for row in wins.itertuples()}
        caption = "Datasets on which the row's mean wins, ties and loses against the column's"
        matrix = _matrix(caption, methods, lambda a, b: Cell(records.get((a, b), "")))
        yield Section("Wins, ties and losses", [matrix], folded=True)
    grid = _grid(summary, methods, "work" if by_work else "mean")
    yield Section("Work by dataset", [grid], folded=True) if by_work else grid


def _mean_ranks(ranks: pd.DataFrame) -> Table:
    columns = {
        "Method": show.method(),
        "Mean rank": show.figure("mean_rank", "{:.2f}".format),
        "95% interval": show.interval("{:.1f}".format),
        "Not ok": show.faults(),
        "Last by failure": show.faults("unscored"),
    }
    note = "The interval comes from resampling the datasets; with few of them it is too narrow."
    if ranks["unscored"].any():
        note += " A method comes last on a dataset where one of its trials has no score."
    return show.table(f"Mean ranks over {count(ranks['datasets'].iloc[0], 'dataset')}; 1 is best", ranks, columns, note)


def _rank_pairs(pairs: pd.DataFrame, results: StudyResults) -> Table:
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
        "The verdict and p are from Wilcoxon's signed-rank test. The three probabilities are from its Bayesian form, "
        "in which a difference within the margin counts as none."
    )
    if results.study.kind == "optimisers":
        note += " Differences are taken as shares of the pair's mean, after averaging architectures."
    return show.table("Verdicts across datasets", pairs, columns, note)


def _grid(summary: pd.DataFrame, methods: list[str], column: str) -> Table:
    measure = WORK if column == "work" else MEASURES[summary["measure"].iloc[0]]
    rows = []
    for names, group in summary.groupby(["dataset", "architecture"] if "architecture" in summary else ["dataset"]):
        by_method = group.set_index("method")
        best = (measure.sign * by_method[column]).max()
        cells = [Cell(" ".join(names), "name")]
        for method in methods:
            value, not_ok = by_method.at[method, column], by_method.at[method, "not_ok"]
            text = score(value, measure) + (f" ({not_ok} not ok)" if not_ok else "")
            cells.append(Cell(text, "number" + " best" * bool(measure.sign * value == best) + " fault" * bool(not_ok)))
        rows.append(cells)
    header = [Cell("Dataset"), *(Cell(method, "number", method) for method in methods)]
    note = "The best mean of each row is bold; whether its lead is real is told under each dataset."
    if summary[column].isna().any():
        note += f" {NO_VALUE}: a trial has no score, so there is no mean."
    return Table(f"Mean {measure.label}", header, rows, note, "grid")


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
