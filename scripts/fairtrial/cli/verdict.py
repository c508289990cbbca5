"""Judge methods on one dataset, from scores by fold or from held-out predictions, and say which to use."""

import argparse
import json
import math
from typing import TYPE_CHECKING, Any

from fairtrial.cli.flags import table_options_from
from fairtrial.cli.results_io import FORMATS, add_reading_flags, check_margin, finite, print_table, warn
from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError, nearest_hint
from fairtrial.stats.metrics import METRICS
from fairtrial.wording import printable

if TYPE_CHECKING:
    from fairtrial.analysis.outside_verdicts import Verdicts

FOR_SCORES = ("test_share", "lower_is_better", "fold_column", "method_column", "score_column")
FOR_PREDICTIONS = ("metric", "group", "positive", "drop")
CLAIMS = {
    "methods": "The verdicts speak of the methods, when trained on as many new rows from the same source.",
    "fitted models": "The verdicts speak of these fitted models, on new rows from the same source. Other training "
    "rows or seeds could change them.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=FORMATS)
    parser.add_argument(
        "--margin",
        type=float,
        help="the largest difference that counts as none. For scores it is in their unit (default 0); for "
        "predictions it is as in a study: 0.01 of R² or AUC, say, or a share of an error",
    )
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    scores = parser.add_argument_group("scores by fold: the columns method, fold and score, or a column a method")
    scores.add_argument(
        "--test-share", type=float, metavar="SHARE", help="the share of the rows that a fold tests: 0.2 for five folds"
    )
    scores.add_argument("--lower-is-better", action="store_true", default=None, help="the scores are errors or costs")
    rows = parser.add_argument_group("held-out predictions: a row a test row, and a column a method")
    rows.add_argument("--truth", metavar="COLUMN", help="the column of true values")
    rows.add_argument("--metric", help=f"{', '.join(METRICS)}; by default r2, auc or accuracy, as the columns suggest")
    rows.add_argument("--group", metavar="COLUMN", help="a column, such as a patient's id, whose rows belong together")
    rows.add_argument("--positive", metavar="CLASS", help="whose probability is given; by default the later in order")
    rows.add_argument("--drop", action="append", metavar="COLUMN", help="a column that is no method's; may be repeated")
    add_reading_flags(parser, "fold")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    by_fold = arguments.truth is None
    found, opening, notes = _from_scores(arguments) if by_fold else _from_predictions(arguments)
    subject, notes = "methods" if by_fold else "fitted models", notes + found.notes
    if arguments.json:
        print(json.dumps(summary(found) | {"speaks_of": subject, "warnings": notes}, indent=2, allow_nan=False))
    else:
        warn(notes)
        show(found, opening, CLAIMS[subject])
    return 0


def _check(arguments: argparse.Namespace) -> None:
    check_margin(arguments.margin)
    by_fold, share, metric = arguments.truth is None, arguments.test_share, arguments.metric
    for key in FOR_PREDICTIONS if by_fold else FOR_SCORES:
        if getattr(arguments, key) is not None:
            use = "predictions, and needs --truth" if by_fold else "scores by fold, and cannot go with --truth"
            raise UserError(f"--{key.replace('_', '-')} is for {use}.")
    if by_fold and share is None:
        raise UserError(
            "For scores by fold, give --test-share: the share of the rows that each fold tests, such as 0.2 for five "
            "folds. For held-out predictions, give --truth: the column of true values."
        )
    if by_fold and not 0 < share < 1:
        raise UserError(f"--test-share must lie between 0 and 1, such as 0.2 for five folds, not {share:g}.")
    if metric is not None and metric not in METRICS:
        raise UserError(f"--metric must be one of {', '.join(METRICS)}. {nearest_hint(metric, METRICS)}")


def _from_scores(arguments: argparse.Namespace) -> tuple["Verdicts", str, list[str]]:
    from fairtrial.analysis.outside_verdicts import of_folds
    from fairtrial.analysis.score_layouts import Roles
    from fairtrial.analysis.score_table import read_fold_scores
    from fairtrial.stats.metrics import Measure
    from fairtrial.wording import count

    roles = Roles(arguments.fold_column, arguments.method_column, arguments.score_column)
    scores, notes = read_fold_scores(arguments.file, TableOptions(**table_options_from(arguments)), roles)
    measure = Measure("score", "mean score", not arguments.lower_is_better, margin=arguments.margin or 0.0)
    opening = f"{count(len(scores.columns), 'method')} on {count(len(scores), 'fold')}, by the corrected t-test."
    return of_folds(scores, arguments.test_share, measure), opening, notes


def _from_predictions(arguments: argparse.Namespace) -> tuple["Verdicts", str, list[str]]:
    from fairtrial.analysis.outside_verdicts import of_predictions
    from fairtrial.analysis.prediction_table import read_predictions
    from fairtrial.wording import count

    options = TableOptions(**table_options_from(arguments))
    read = read_predictions(arguments.file, options, arguments.truth, arguments.metric, arguments.positive)
    rows = next(iter(read.methods.values())).rows
    groups = "" if read.groups is None else f" in {count(len(set(read.groups[rows])), 'group')}"
    opening = f"{count(len(read.methods), 'method')} on {count(len(rows), 'test row')}{groups}. {read.reading}"
    return of_predictions(read, arguments.margin), opening.strip(), read.notes


def summary(found: "Verdicts") -> dict[str, Any]:
    choice = found.choice
    return {
        "metric": found.measure.name,
        "higher_is_better": found.measure.higher_is_better,
        "means": finite(found.means),
        "pairs": [finite(pair) for pair in found.pairs.to_dict("records")],
        "may_be_best": choice.may_be_best,
        "recommendation": finite({"method": choice.method, "most_lost": choice.most_lost, "reason": choice.reason}),
    }


def show(found: "Verdicts", opening: str, claim: str) -> None:
    from fairtrial.stats.comparisons import p_value
    from fairtrial.wording import NO_VALUE, number

    measure, choice = found.measure, found.choice
    print(f"{opening} {'Higher' if measure.higher_is_better else 'Lower'} is better.\n")
    print_table(
        ["method", "may be best", measure.label],
        ([name, "yes" if name in choice.may_be_best else "no", number(mean, 4)] for name, mean in found.means.items()),
        words=2,
    )
    rows = []
    for pair in found.pairs.to_dict("records"):
        gap, low, high = (number(pair[key], signed=True) for key in ("difference", "low_adjusted", "high_adjusted"))
        interval = NO_VALUE if math.isnan(pair["p"]) else f"{low} to {high}"
        tested = [gap, interval, p_value(pair["p_holm"]), number(pair["detectable"], 2)]
        rows.append([pair["a"], pair["verdict"], pair["b"], *tested])
    print_table(["A", "is", "against B", "A − B", "interval", "p (Holm)", "detectable"], rows, words=3)
    margin = f"{100 * measure.margin:g}% of the pair's mean" if measure.relative else f"{measure.margin:g}"
    print("The intervals are 95% ones, widened for the number of pairs as p is.")
    if measure.margin:
        print(f"A pair is equivalent if its interval lies within ±{margin}.")
    else:
        print("To have a pair called equivalent, give --margin: the largest difference that does not matter.")
    print("Undecided does not mean equal. A true difference of the detectable size is found four times in five.")
    print(claim, end="\n\n")
    print(printable(f"Use {choice.method} ({measure.label} {number(found.means[choice.method], 4)}). {choice.reason}"))
