"""The sections that only one kind of study has."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from fairtrial.analysis.measure import R2
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.wording import NO_VALUE, count, number, p_value, percent, score
from fairtrial.config.schema import OptimiserStudy
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Cell, Section, Table, Text

as_score = partial(score, measure=R2)  # AUC is shown in the same way
as_gap = partial(score, measure=R2, signed=True)
as_seconds = partial(number, digits=2)
MOST_ROWS = 8  # a longer table is folded away


def hypotheses(analysis: Analysis, h1_figures: list[Block], h2_figures: list[Block]) -> list[Block]:
    h1 = Section("H1: an MLP does as well as XGBoost", [*_h1(analysis.h1), *h1_figures])
    gains = Section("Each method's gain from preprocessing", list(_gains(analysis.preprocessing_gains)), folded=True)
    title = "H2: preprocessing helps the MLP more than XGBoost" if len(analysis.h2) else "Preprocessing"
    return [h1, Section(title, [*_h2(analysis), *h2_figures, gains] if gains.blocks else [])]


def two_digit_rule(analysis: Analysis) -> list[Block]:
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
        show.table("Test R² or AUC and fit times, averaged over datasets", analysis.mean_scores, means, note)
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


def _h1(h1: pd.DataFrame) -> Iterator[Block]:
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
        "95% interval": show.interval(as_gap),
        "mlp is": show.verdict(),
        "Not ok": show.faults(),
    }
    yield _folded_if_long(show.table("Test R² or AUC", h1, columns))


def _h2(analysis: Analysis) -> Iterator[Block]:
    if not len(analysis.h2):
        return
    yield Text("A gain is the score with preprocessing on, less that with it off. H2 holds where mlp's is the larger.")
    gains = {
        "mlp's gain": show.figure("mlp_gain", as_gap),
        "xgboost's gain": show.figure("xgboost_gain", as_gap),
        "Difference": show.figure("interaction", as_gap),
        "95% interval": show.interval(as_gap),
    }
    across = analysis.h2_across[analysis.h2_across["datasets"] > 1]
    if len(across):
        columns = {"Task": show.words("task"), "Datasets": show.whole("datasets")} | gains
        columns |= {"p (Wilcoxon)": show.figure("wilcoxon_p", p_value), "Not ok": show.faults()}
        yield show.table("Means over datasets", across, columns)
    columns = {"Dataset": show.words("dataset", "name")} | gains
    columns |= {"Helped more": show.words("helped_more"), "Not ok": show.faults()}
    note = "One corrected t-test a dataset, not adjusted for the number of datasets. Neither: within the margin."
    yield _folded_if_long(show.table("Gains in test R² or AUC", analysis.h2, columns, note))


def _gains(gains: pd.DataFrame) -> Iterator[Block]:
    if len(gains):
        columns = {"Dataset": show.words("dataset", "name"), "Method": show.method()}
        columns |= {"On − off": show.figure("gain", as_gap), "95% interval": show.interval(as_gap)}
        yield show.table("Test R² or AUC", gains, columns | {"Not ok": show.faults()})


def stopping_rules(analysis: Analysis, study: OptimiserStudy) -> list[Block]:
    summary, rules = analysis.summary, analysis.stopping_rules
    scored = summary["trials"].sum() - summary["unscored"].sum()
    if not scored:
        return []
    never = summary["never_fired"].sum()
    text = f"The study's own rule fired in {scored - never:,} of {count(scored, 'scored run')}"
    text += f", and never in the other {never:,}. " if never else ". "
    text += "Prechelt's rules are replayed below on the stored curves, against keeping the best of the whole run."
    if study.budget.rule == "work":
        text += " An epoch is here the work of one gradient over all training rows."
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
        "GLα stops once the validation error is α% above its lowest. PQα stops once that excess passes α times the "
        "training progress. UPs stops once the validation error has risen in s strips in a row. "
        "Ended first: runs that ended before the rule fired; they count with all their epochs and no loss."
    )
    if rules["left_out"].any():
        note += " Left out of the means: a method's runs on a dataset and network where one of them has no score."
    return [Text(text), show.table("Means over methods and datasets", rules, columns, note)]


def _signed_percent(share: float) -> str:
    return NO_VALUE if pd.isna(share) else f"{share:+z.1%}".replace("-", "−")


def sanity(analysis: Analysis) -> list[Block]:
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
    note = "The mean predictor always answers with the training rows' mean."
    if table["prechelt_linear"].notna().any():
        columns |= {"Prechelt, linear": show.figure("prechelt_linear"), "Prechelt, multilayer": _multilayer}
        note += " Published errors: L. Prechelt, Proben1, Technical Report 21/94, Universität Karlsruhe, 1994."
        if not analysis.audit["fixed_split"].all():
            note += " They are for each file's own split, so with other splits this is a rough check."
    if analysis.sanity["test_error"].isna().any():
        note += " Methods that lack a score in some trial are left out."
    return [show.table("Mean test error", table, columns | {"Not ok": show.faults()}, note)]


def _multilayer(row: pd.Series) -> Cell:
    network = f" ({row.prechelt_architecture})" if row.prechelt_architecture else ""
    return Cell(number(row.prechelt_multilayer) + network, "number")
