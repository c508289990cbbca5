"""Rank methods across datasets, from any table with the columns dataset, method and score."""

import argparse
import json
import math
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from fairtrial.cli.table_flags import table_options_from
from fairtrial.config.table_options import TableOptions
from fairtrial.data.wording import printable, quoted
from fairtrial.errors import UserError, nearest_hint

if TYPE_CHECKING:
    from fairtrial.stats.across import Ranking

MOST_DIFFERENCES = 1_000_000  # about ten minutes of the Bayesian test
READING_FLAGS = ("sheet", "delimiter", "decimal", "encoding", "header")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="SCORES", help="delimited text (also gzipped), xlsx, xls, parquet or ARFF")
    parser.add_argument("--lower-is-better", action="store_true", help="the scores are errors or costs")
    parser.add_argument("--baseline", metavar="METHOD", help="test each method against this one, and not every pair")
    parser.add_argument(
        "--margin",
        type=float,
        default=0.0,
        help="for the Bayesian test: the largest difference that counts as none, in the scores' unit (default 0)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    reading = parser.add_argument_group("reading the table")
    reading.add_argument("--missing", action="append", metavar="VALUE", help="a further value that marks a failure")
    for key in READING_FLAGS:
        reading.add_argument(f"--{key}", help=str(TableOptions.model_fields[key].description).replace("`", ""))
    parser.set_defaults(**dict.fromkeys(TableOptions.model_fields))


def run(arguments: argparse.Namespace) -> int:
    from fairtrial.analysis.score_table import read_scores
    from fairtrial.stats.across import rank_methods
    from fairtrial.stats.comparisons import pairs_to_compare
    from fairtrial.stats.measure import Measure

    baseline, margin = arguments.baseline, arguments.margin
    if not 0 <= margin < math.inf:
        raise UserError(f"--margin must be 0 or a positive number, not {margin:g}.")
    table, notes = read_scores(arguments.file, TableOptions(**table_options_from(arguments)))
    if baseline is not None and baseline not in table.columns:
        raise UserError(
            f"There is no method {quoted(baseline)} for --baseline. {nearest_hint(baseline, table.columns)}"
        )
    pairs = pairs_to_compare(table.columns, baseline, "all" if baseline is None else "baseline")
    if len(pairs) * len(table) > MOST_DIFFERENCES:
        raise UserError(
            f"{len(pairs):,} pairs on {len(table):,} datasets are too many to test: the limit is "
            f"{MOST_DIFFERENCES:,} pairs x datasets. Give --baseline, to test each method against one."
        )
    measure = Measure("score", "score", higher_is_better=not arguments.lower_is_better)
    ranking = rank_methods(table, measure, margin, pairs, seed=0)
    if arguments.json:
        print(json.dumps(summary(ranking, notes), indent=2, allow_nan=False))
        return 0
    show(ranking, measure.higher_is_better, margin)
    for note in notes:
        print(f"Warning: {note}", file=sys.stderr)
    return 0


def summary(ranking: "Ranking", notes: list[str]) -> dict[str, Any]:
    def finite(record: dict[Any, Any]) -> dict[str, Any]:
        return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in record.items()}

    ranks = ranking.ranks.set_index("method")
    return {
        "datasets": int(ranks["datasets"].iloc[0]),
        "mean_ranks": ranks["mean_rank"].to_dict(),
        "intervals": {method: finite(ends) for method, ends in ranks[["low", "high"]].to_dict("index").items()},
        **finite(ranking.tests),
        "pairs": [finite(pair) for pair in ranking.pairs.to_dict("records")],
        "warnings": notes,
    }


def show(ranking: "Ranking", higher_is_better: bool, margin: float) -> None:
    from fairtrial.stats.comparisons import datasets_needed
    from fairtrial.wording import NO_VALUE, chance, count, friedman_sentence, p_value

    ranks, pairs = ranking.ranks, ranking.pairs
    datasets, direction = ranks["datasets"].iloc[0], "higher" if higher_is_better else "lower"
    print(f"{count(len(ranks), 'method')} on {count(datasets, 'dataset')}; {direction} scores are better.\n")
    print_table(
        ["method", "mean rank", "95% interval"],
        (
            [
                row.method,
                f"{row.mean_rank:.3f}",
                NO_VALUE if math.isnan(row.low) else f"{row.low:.2f} to {row.high:.2f}",
            ]
            for row in ranks.itertuples()
        ),
        words=1,
    )
    if len(ranks) == 1 or datasets == 1:
        print("There is one method, so nothing is compared." if len(ranks) == 1 else pairs["note"].iloc[0])
        return
    print(friedman_sentence(ranking.tests), end="\n\n")
    print_table(
        ["A", "is", "against B", "wins–ties–losses", "p", "p (Holm)", "P(better)", "P(equivalent)", "P(worse)"],
        (
            [
                *(
                    row.a,
                    row.verdict,
                    row.b,
                    f"{row.wins}–{row.ties}–{row.losses}",
                    p_value(row.p),
                    p_value(row.p_holm),
                ),
                *map(chance, (row.p_better, row.p_equivalent, row.p_worse)),
            ]
            for row in pairs.itertuples()
        ),
        words=3,
    )
    print(f"p is from Wilcoxon's signed-rank test, and P from its Bayesian form, with a margin of {margin:g}.")
    if ranks["unscored"].any():
        print("A method that lacks a score gets no verdict.")
    if datasets < (needed := datasets_needed(len(pairs))):
        print(f"With {count(len(pairs), 'comparison')}, no verdict is possible on fewer than {needed} datasets.")
        print("On so few, the intervals and the Bayesian probabilities are too sure.")
    print("Undecided does not mean equal. The results speak of these datasets only.")


def print_table(header: list[str], rows: Iterable[list[str]], words: int) -> None:
    """The first `words` columns hold text, and the rest numbers. Nothing is cut, however narrow the screen."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(title, justify="left" if index < words else "right") for index, title in enumerate(header)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table, "")
