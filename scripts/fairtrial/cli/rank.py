"""Rank methods across datasets, from a table of scores: the columns dataset, method and score, or a column a method."""

import argparse
import json
import math
from typing import TYPE_CHECKING, Any

from fairtrial.cli.flags import table_options_from
from fairtrial.cli.results_io import FORMATS, add_reading_flags, check_margin, finite, print_table, warn
from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError, nearest_hint
from fairtrial.stats.metrics import Measure
from fairtrial.wording import count, printable, quoted

if TYPE_CHECKING:
    from fairtrial.stats.across import Ranking

MOST_DIFFERENCES = 1_000_000  # about ten minutes of the Bayesian test


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="SCORES", help=FORMATS)
    parser.add_argument("--lower-is-better", action="store_true", help="the scores are errors or costs")
    parser.add_argument(
        "--relative",
        action="store_true",
        help="take differences, and the margin, as shares of the pair's mean: for errors whose scale varies by dataset",
    )
    parser.add_argument("--baseline", metavar="METHOD", help="test each method against this one, and not every pair")
    parser.add_argument(
        "--margin",
        type=float,
        default=0.0,
        help="for the Bayesian test: the largest difference that counts as none, in the scores' unit (default 0)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    add_reading_flags(parser, "dataset")


def run(arguments: argparse.Namespace) -> int:
    from fairtrial.analysis.score_table import Roles, read_scores
    from fairtrial.stats.across import rank_methods
    from fairtrial.stats.comparisons import pairs_to_compare

    baseline, margin = arguments.baseline, arguments.margin
    check_margin(margin)
    roles = Roles(arguments.dataset_column, arguments.method_column, arguments.score_column)
    table, notes = read_scores(arguments.file, TableOptions(**table_options_from(arguments)), roles)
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
    measure = Measure("score", "score", higher_is_better=not arguments.lower_is_better, relative=arguments.relative)
    ranking = rank_methods(table, measure, margin, pairs, seed=0, baseline=baseline)
    if arguments.json:
        print(json.dumps(summary(ranking, notes), indent=2, allow_nan=False))
        return 0
    show(ranking, measure.higher_is_better, margin)
    warn(notes)
    return 0


def summary(ranking: "Ranking", notes: list[str]) -> dict[str, Any]:
    from fairtrial.stats.comparisons import LEVEL

    ranks = ranking.ranks.set_index("method")
    return {
        "datasets": int(ranks["datasets"].iloc[0]),
        "mean_ranks": ranks["mean_rank"].to_dict(),
        "intervals": {method: finite(ends) for method, ends in ranks[["low", "high"]].to_dict("index").items()},
        "may_be_best": ranks.index[ranks["may_be_best"]].tolist(),
        "elo": finite(ranks["elo"].to_dict()),
        "win_rates": finite(ranks["win_rate"].to_dict()),
        **finite(ranking.tests),
        "ranks_differ": None if math.isnan(p := ranking.tests["iman_davenport_p"]) else p < LEVEL,
        "pairs": [finite(pair) for pair in ranking.pairs.to_dict("records")],
        "warnings": notes,
    }


def show(ranking: "Ranking", higher_is_better: bool, margin: float) -> None:
    from fairtrial.report.sentences import may_be_best_sentence, ranks_differ_sentence
    from fairtrial.report.tables import mean_ranks_table, rank_pairs_table
    from fairtrial.stats.comparisons import datasets_needed

    ranks, pairs = ranking.ranks, ranking.pairs
    datasets, direction = ranks["datasets"].iloc[0], "higher" if higher_is_better else "lower"
    print(f"{count(len(ranks), 'method')} on {count(datasets, 'dataset')}; {direction} scores are better.\n")
    print_table(mean_ranks_table(ranks, "unscored", "it lacks a score"))
    if len(ranks) == 1 or datasets == 1:
        print("There is one method, so nothing is compared." if len(ranks) == 1 else pairs["note"].iloc[0])
        return
    print(printable(may_be_best_sentence(ranks)), ranks_differ_sentence(ranking.tests), sep="\n", end="\n\n")
    print_table(rank_pairs_table(pairs, datasets, f"The margin is {margin:g}."))
    if datasets_needed(len(ranks) - 1) <= datasets < datasets_needed(len(pairs)):
        print("Give --baseline, to test each method against one: there are enough datasets for that.")
    print("Undecided does not mean equal. The results speak of these datasets only.")
