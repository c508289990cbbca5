"""The sections of the page that only a model study has."""

from collections.abc import Callable, Iterator
from functools import partial

from fairtrial.analysis.verdicts import with_adjusted_interval
from fairtrial.models.results import ModelResults
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Table, Text
from fairtrial.stats.comparisons import p_value
from fairtrial.wording import count, number

as_seconds = partial(number, digits=2)
MOST_ROWS = 8  # a longer table is folded away


def _formats(results: ModelResults) -> tuple[Callable[[float], str], Callable[[float], str]]:
    """Of a score and of a difference. A table may hold both tasks, so it takes the one that suits any size."""
    measure = max(results.in_use, key=lambda measure: measure.relative)
    return measure.text, partial(measure.text, signed=True)


def hypotheses(results: ModelResults, h1_figures: list[Block], h2_figures: list[Block]) -> list[Section]:
    return [
        Section("H1: does an MLP do as well as XGBoost?", [*_h1(results), *h1_figures]),
        Section("H2: does preprocessing help the MLP more than XGBoost?", [*_h2(results), *h2_figures]),
    ]


def two_digit_rule(results: ModelResults, figures: list[Block]) -> Section:
    blocks = [*_two_digits(results), *figures]
    return Section("Who wins if scores are rounded to two digits?", blocks, label="Two digits", leads=True)


def _two_digits(results: ModelResults) -> list[Block]:
    analysis, (as_score, as_gap) = results.analysis, _formats(results)
    variant = {"Task": show.words("task"), "Preprocessing": show.words("preprocessing")}
    gain = {"Gain over linear": show.figure("gain_over_linear", as_gap)}
    if "linear" not in set(analysis.mean_scores["method"]):
        gain = {}
    times = {"Seconds": show.figure("seconds", as_seconds), "With tuning": show.figure("tuning_seconds", as_seconds)}
    means = variant | {"Method": show.method(), "Mean": show.figure("score", as_score)} | gain
    means |= (
        {"Best on": lambda row: Cell(f"{row.best} of {row.datasets}", "number")} | times | {"Not ok": show.faults()}
    )
    note = "Seconds are those of the chosen setting's fit; with tuning, of all settings."
    note += " A large gain over the linear model is a sign of non-linearity." * bool(gain)
    blocks: list[Block] = [
        show.table(
            f"Test {results.score_names} and fit times, averaged over datasets", analysis.mean_scores, means, note
        )
    ]
    if len(analysis.two_digit_wins):
        wins = variant | {"A": show.method("a"), "B": show.method("b")}
        wins |= {title: show.whole(title.lower()) for title in ("Wins", "Ties", "Losses")}
        wins |= {"Wins by chance": lambda row: Cell(f"{row.chance_low} to {row.chance_high}", "number")}
        wins |= {"Unscored": show.faults("unscored"), "Not ok": show.faults()}
        chance = "By chance: the range that a fair coin gives at least 95% of the time, ties left out."
        blocks.append(
            show.table("Datasets on which A wins, ties and loses against B", analysis.two_digit_wins, wins, chance)
        )
    by_dataset = {"Dataset": show.words("dataset", "name"), "Preprocessing": show.words("preprocessing")}
    by_dataset |= {"Method": show.method()}
    by_dataset |= {"Score": lambda row: Cell(number(row.two_digits, 2), "number best" if row.best else "number")}
    by_dataset |= gain | times | {"Not ok": show.faults()}
    table = show.table("Scores to two digits; the best are bold", analysis.scores_by_dataset, by_dataset, note)
    lead = Text("A cruder reading, with no intervals: two scores that agree to two significant digits count as a tie.")
    if analysis.mean_scores["datasets"].max() == 1:
        return [lead, table, Section("Means, wins and losses", blocks, folded=True)]
    return [lead, *blocks, Section("By dataset", [table], folded=True)]


def _folded_if_long(table: Table) -> Block:
    return table if len(table.rows) <= MOST_ROWS else Section("By dataset", [table], folded=True)


def _h1(results: ModelResults) -> Iterator[Block]:
    h1, (as_score, as_gap) = results.analysis.h1, _formats(results)
    if not len(h1):
        return
    sentences = []
    for (task, preprocessing), rows in h1.groupby(["task", "preprocessing"]):
        holds = rows.loc[rows["two_digit_rule"].isin(["win", "tie"]), "dataset"].tolist()
        sentence = f"{task.capitalize()}, preprocessing {preprocessing}: mlp equals or beats xgboost to two digits on "
        sentence += f"{len(holds)} of {count(len(rows), 'dataset')}" + (f" ({', '.join(holds)})." if holds else ".")
        if unscored := (rows["two_digit_rule"] == "unscored").sum():
            sentence += f" On {unscored}, one of them has no score."
        sentences.append(sentence)
    if h1.groupby("task")["dataset"].nunique().max() > 1:
        yield show.Bullets(sentences)
    columns = {
        "Dataset": show.words("dataset", "name"),
        "Preprocessing": show.words("preprocessing"),
        "mlp": show.figure("mlp", as_score),
        "xgboost": show.figure("xgboost", as_score),
        "Two digits": show.words("two_digit_rule"),
        "Difference": show.figure("difference", as_gap),
        "Interval": show.interval(as_gap),
        "mlp is": show.verdict(),
        "Not ok": show.faults(),
    }
    shown = with_adjusted_interval(h1)
    yield _folded_if_long(show.table(f"Test {results.score_names}", shown, columns))


def _h2(results: ModelResults) -> Iterator[Block]:
    analysis, (_, as_gap) = results.analysis, _formats(results)
    if not len(analysis.h2):
        return
    yield Text(
        "A gain is how much better the score is with preprocessing on than off. H2 holds where mlp's is the larger."
    )
    gains = {
        "mlp's gain": show.figure("mlp_gain", as_gap),
        "xgboost's gain": show.figure("xgboost_gain", as_gap),
        "Difference": show.figure("interaction", as_gap),
        "95% interval": show.interval(as_gap),
    }
    across = analysis.h2_across[analysis.h2_across["datasets"] > 1].dropna(subset="interaction")
    if len(across):
        columns = {"Task": show.words("task"), "Datasets": show.whole("datasets")} | gains
        columns |= {"p (Wilcoxon)": show.figure("wilcoxon_p", p_value), "Not ok": show.faults()}
        yield show.table("Means over datasets", across, columns)
    columns = {"Dataset": show.words("dataset", "name")} | gains
    columns |= {"Helped more": show.words("helped_more"), "Not ok": show.faults()}
    note = "One test a dataset, not adjusted for the number of datasets. Neither: within the margin."
    yield _folded_if_long(show.table(f"Gains in test {results.score_names}", analysis.h2, columns, note))
