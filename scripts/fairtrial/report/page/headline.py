"""The answer in a few sentences, for the top of the page and for the terminal."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from fairtrial.analysis.audit import cut_datasets
from fairtrial.analysis.design import datasets_needed
from fairtrial.analysis.measure import MEASURES, R2, WORK
from fairtrial.analysis.scores import cell_columns
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.verdicts import verdicts_of
from fairtrial.analysis.wording import count, listing, percent, score
from fairtrial.report.page.cells import MOST_CELLS, best_first, cell_title, is_small, rows_like
from fairtrial.runs.results import StudyResults

MOST_NAMES = 4
WILD_R2 = -1
RELATIONS = {
    "better": "better than",
    "equivalent": "equivalent to",
    "worse": "worse than",
    "undecided": "undecided against",
}
H2_ANSWERS = {"mlp": "yes", "xgboost": "the reverse", "neither": "no difference that matters", "undecided": "undecided"}
STATUS_WORDS = {"diverged": "diverged", "failed": "failed", "timeout": "timed out"}


def headline(results: StudyResults, analysis: Analysis) -> tuple[list[str], list[str]]:
    """What was found, and what to beware of."""
    if analysis.scores["score"].isna().all():
        return ["No run gave a score, so there is nothing to compare."], list(_cautions(results, analysis))
    findings = [*_standings(results, analysis), *_by_work(results, analysis), *_hypotheses(analysis)]
    return findings, list(_cautions(results, analysis))


def _tally(verdicts: list[str]) -> str:
    counts = Counter(verdicts)
    return listing(f"{verdict} in {counts[verdict]}" for verdict in RELATIONS if counts[verdict])


def _standings(results: StudyResults, analysis: Analysis) -> Iterator[str]:
    cell = cell_columns(results)
    if is_small(results, analysis):
        for _, summary in analysis.summary.groupby(cell):
            yield _in_one_cell(summary, rows_like(analysis.verdicts, summary.iloc[0], cell), results.study.baseline)
        return
    if len(results.methods) == 1:
        size = count(len(results.datasets), "dataset")
        yield f"{results.methods[0]} is the only method, so nothing is compared. The report has its scores on {size}."
        return
    for ranking, ranks in analysis.ranks.groupby("ranking", sort=False):
        variant = results.variant_columns if results.study.kind == "models" else []
        summary, verdicts = (rows_like(each, ranks.iloc[0], variant) for each in (analysis.summary, analysis.verdicts))
        if ranks["measure"].iloc[0] == WORK.name:
            continue
        if summary.groupby(cell).ngroups == 1:
            yield _in_one_cell(summary, verdicts, results.study.baseline)
        else:
            yield _across(ranks, analysis.rank_pairs[analysis.rank_pairs["ranking"] == ranking], verdicts)


def _in_one_cell(summary: pd.DataFrame, verdicts: pd.DataFrame, baseline: str | None) -> str:
    first = best_first(summary).iloc[0]
    title, leader, measure = cell_title(first), first["method"], MEASURES[first["measure"]]
    means = summary.set_index("method")["mean"]
    if pd.isna(first["mean"]):
        return f"{title}: no method has a score in every trial."
    if len(summary) == 1:
        return f"{title}: {leader} has a mean {measure.label} of {score(first['mean'], measure)}."
    level = sorted(means.index[means == first["mean"]])
    extreme = f"the {'highest' if measure.higher_is_better else 'lowest'} {measure.label}"
    opening = f"{title}: {listing(level, MOST_NAMES)} {'has' if len(level) == 1 else 'share'} {extreme}"
    opening += f" ({score(first['mean'], measure)})"
    if first["trials"] == 1:
        return f"{opening}."
    shown = {name: name + f" ({score(mean, measure)})" * (len(means) <= MOST_NAMES) for name, mean in means.items()}
    own = verdicts_of(leader, verdicts).set_index("rival")["verdict"]
    unscored = means.index[means.isna()].tolist()
    tested = own.drop(unscored, errors="ignore")
    if tested.empty:
        sentence = f"{opening}."
    elif len(level) == 1 and (tested == "undecided").all():
        sentence = f"{opening}, but its lead over {_names([shown[rival] for rival in tested.index])} is undecided."
    else:
        sentence = f"{opening}. {'It' if len(level) == 1 else leader} is {_relations(tested, shown)}."
    if unscored:
        sentence += f" No verdict on {_names(unscored)}, for want of a score in every trial."
    if len(own) < len(summary) - 1:
        others = Counter(verdicts.loc[verdicts["a"] != leader, "verdict"])
        counts = listing(f"{others[verdict]} {verdict}" for verdict in RELATIONS if others[verdict])
        sentence += f" The others against {baseline}: {counts}."
    return sentence


def _names(rivals: list[str]) -> str:
    return listing(rivals) if len(rivals) <= MOST_NAMES else count(len(rivals), "method")


def _relations(verdict_by_rival: pd.Series, shown: dict[str, str]) -> str:
    parts = []
    for verdict, relation in RELATIONS.items():
        rivals = [shown[rival] for rival in verdict_by_rival.index[verdict_by_rival == verdict]]
        if rivals:
            parts.append(f"{relation} {_names(rivals)}")
    return ", and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _across(ranks: pd.DataFrame, pairs: pd.DataFrame, verdicts: pd.DataFrame) -> str:
    first = ranks.iloc[0]
    subject = f"By {MEASURES[first['measure']].label} on {count(first['datasets'], 'dataset')}"
    subject += f" ({first['ranking']})" if "task" in first else ""
    if (ranks["unscored"] == ranks["datasets"]).all():
        return f"{subject}, no method has a score in every trial."
    if len(ranks) == 1:
        return f"{subject}, {first['method']} is the only method."
    leader = first["method"]
    sentences = [f"{subject}, {_podium(ranks)}."]
    across = verdicts_of(leader, pairs).set_index("rival")["verdict"]
    if first["datasets"] >= datasets_needed(len(pairs)):
        sentences.append(f"Across datasets, {leader} is {_relations(across, {name: name for name in across.index})}.")
    elif first["datasets"] > 1:
        sentences.append("These are too few datasets for a verdict across them.")
    if (across == "undecided").all():
        own = verdicts_of(leader, verdicts)["verdict"].tolist()
        sentences.append(f"Dataset by dataset, {leader} is {_tally(own)} of its {count(len(own), 'comparison')}.")
    return " ".join(sentences)


def _podium(ranks: pd.DataFrame) -> str:
    def rank(value: float, label: str = "") -> str:
        return f" ({label}{value:.1f})" if ranks["datasets"].iloc[0] > 1 else ""

    best = ranks["mean_rank"].iloc[0]
    leaders, rest = ranks[ranks["mean_rank"] == best], ranks[ranks["mean_rank"] > best]
    place = "comes first" if len(leaders) == 1 else "share first place"
    text = f"{listing(leaders['method'], MOST_NAMES)} {place}{rank(best, 'mean rank ')}"
    if chasers := [f"{row.method}{rank(row.mean_rank)}" for row in rest[:2].itertuples()]:
        text += f", then {listing(chasers)}"
    return text


def _by_work(results: StudyResults, analysis: Analysis) -> Iterator[str]:
    ranks = analysis.matching_ranks
    if ranks.empty:
        return
    goal, matching = f"{results.study.baseline}'s validation error", ranks[ranks["unmatched"] < ranks["datasets"]]
    if len(matching) > 1:
        yield f"By the work needed to match {goal}, {_podium(matching)}."
    else:
        yield f"On no dataset does another optimiser match {goal} in most trials of each network."


def _hypotheses(analysis: Analysis) -> Iterator[str]:
    if len(analysis.h1) > MOST_CELLS:
        parts = []
        for task, rows in analysis.h1.groupby("task"):
            holds = rows["two_digit_rule"].isin(["win", "tie"]).groupby(rows["preprocessing"])
            first, *other = holds.sum()
            size = count(rows["dataset"].nunique(), f"{task} dataset")
            parts.append(f"{first} of {size}" + "".join(f" ({on} with preprocessing)" for on in other))
        yield f"To two digits, mlp equals or beats xgboost on {', and on '.join(parts)}."
    if len(analysis.h2):
        answers = (
            _h2_answer(row, analysis.h2[analysis.h2["task"] == row.task]) for row in analysis.h2_across.itertuples()
        )
        yield " ".join(["Does preprocessing help mlp more than xgboost?", *answers])


def _h2_answer(across: Any, by_dataset: pd.DataFrame) -> str:
    helped = by_dataset["helped_more"].tolist()
    if len(helped) == 1:
        return f"On {by_dataset['dataset'].iloc[0]}: {H2_ANSWERS[helped[0]]}."
    counts = listing(f"{answer} on {helped.count(key)}" for key, answer in H2_ANSWERS.items() if key in helped)
    sentence = f"Of {len(helped)} {across.task} datasets, {counts}"
    if len(helped) > MOST_CELLS and pd.notna(across.low):
        mean, low, high = (score(gap, R2, signed=True) for gap in (across.interaction, across.low, across.high))
        sentence += f"; mlp's mean extra gain is {mean} (95% interval {low} to {high})"
    return f"{sentence}."


def _wild_scores(scores: pd.DataFrame) -> Iterator[str]:
    """R² has no lower bound, so one extrapolation can outweigh all other trials."""
    wild = scores[(scores["measure"] == R2.name) & (scores["score"] < WILD_R2)].sort_values("score", kind="stable")
    if len(wild):
        worst = wild.iloc[0]
        yield (
            f"Test R² falls as low as {score(worst['score'], R2)} in single trials on "
            f"{listing(wild['dataset'].unique(), MOST_NAMES)} ({listing(wild['method'].unique(), MOST_NAMES)}), "
            "which can swamp a mean. Look at the medians, and for far outliers in the data."
        )


def _cautions(results: StudyResults, analysis: Analysis) -> Iterator[str]:
    failures, audit, findings = analysis.failures, analysis.audit, analysis.audit_findings
    if len(failures):
        statuses = Counter(failures["status"])
        kinds = listing(f"{statuses[status]:,} {word}" for status, word in STATUS_WORDS.items() if statuses[status])
        methods = listing(sorted(set(failures["method"])), MOST_NAMES)
        yield f"Of {count(len(results.runs), 'run')}, {kinds} ({methods})."
    if results.skipped:
        yield f"Skipped, as the mirror lacks them: {listing(sorted(results.skipped))}."
    cap = results.study.split.max_rows
    if cut := cut_datasets(audit, cap):
        yield f"Only a random {cap:,} rows of {listing(cut, MOST_NAMES)} were used, as split.max_rows says."
    leaks = findings[findings["kind"] == "leak"]
    if len(leaks):
        columns = listing((f"'{row.column}' in {row.dataset}" for row in leaks.itertuples()), MOST_NAMES)
        yield f"A feature all but equals the target, which may be a leak: {columns}."
    repeats = audit[audit["dataset"].isin(findings.loc[findings["kind"] == "repeated rows", "dataset"])]
    if len(repeats):
        worst = repeats.sort_values("repeated_share", ascending=False, kind="stable")
        shares = listing((f"{row.dataset} ({percent(row.repeated_share)})" for row in worst.itertuples()), MOST_NAMES)
        yield f"Many test rows repeat training inputs in {shares}, so scores and verdicts there may be too confident."
    yield from _wild_scores(analysis.scores)
    verdicts = analysis.verdicts[analysis.verdicts["difference"].notna()]
    if (verdicts["trials"] == 1).any():
        yield "One trial gives no measure of uncertainty, and so no verdict; run more trials."
    tested = verdicts[verdicts["trials"] > 1]
    if len(tested) and audit["fixed_split"].any():
        yield "All trials share one fixed split, so the verdicts speak of that split only."
    if len(undecided := tested[tested["verdict"] == "undecided"]):
        hopeful = undecided["trials_needed"].count()
        outlook = f"might settle {hopeful:,} of" if hopeful else "are unlikely to settle any of"
        yield (
            f"Undecided does not mean equal: the data cannot tell. More trials {outlook} "
            f"the {count(len(undecided), 'undecided verdict')}."
        )
