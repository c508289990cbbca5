"""The answer in a few sentences, for the terminal and for the top of the leaderboard."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from fairtrial.analysis.rank_wording import may_be_best_sentence
from fairtrial.analysis.results import RankedBy, StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.verdicts import verdicts_of
from fairtrial.report.page import cautions
from fairtrial.report.page.cells import best_first, is_small, rows_like
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.stats.comparisons import datasets_needed
from fairtrial.wording import count, listing

MOST_IN_FULL = 6
RELATIONS = {
    "better": "better than",
    "equivalent": "equivalent to",
    "worse": "worse than",
    "undecided": "undecided against",
}
UNDECIDED = "Undecided does not mean equal. Each such verdict says how large a difference the data could have shown."


def headline(results: StudyResults, analysis: Analysis) -> tuple[list[str], list[str]]:
    """What was found, and what to beware of."""
    warnings = [*cautions.on_datasets(results, harmless_too=True), *cautions.on_study(results)]
    warnings += [UNDECIDED] * bool((analysis.verdicts.dropna(subset="p")["verdict"] == "undecided").any())
    own = results.presenter().findings() if analysis.scores["score"].notna().any() else []
    return [*leaders(results, analysis), *own], warnings


def advice(results: StudyResults, analysis: Analysis) -> list[str]:
    """The recommendations, in whole where they are few."""
    lines = []
    for _, row in analysis.recommendations.iterrows():
        title = results.cell_title(row) if "architecture" in row else row["dataset"]
        reason = row["reason"]
        if len(analysis.recommendations) > MOST_IN_FULL and row["method"]:
            rivals = row["may_be_best"].count(",")
            opening = reason[: reason.index("). ", len(row["method"])) + 2]
            reason = opening + f" {count(rivals, 'other')} may be as good." * bool(rivals)
        lines.append(f"{title}: {reason}")
    return lines


def _tally(verdicts: list[str]) -> str:
    counts = Counter(verdicts)
    return listing(f"{verdict} in {counts[verdict]}" for verdict in RELATIONS if counts[verdict])


def leaders(results: StudyResults, analysis: Analysis) -> Iterator[str]:
    if analysis.scores["score"].isna().all():
        yield "No run gave a score, so there is nothing to compare."
        return
    cell = results.cell
    if is_small(results, analysis):
        for _, summary in analysis.summary.groupby(cell):
            yield _in_one_cell(results, summary, rows_like(analysis.verdicts, summary.iloc[0], cell))
        return
    if len(results.methods) == 1:
        size = count(len(results.datasets), "dataset")
        yield f"{results.methods[0]} is the only method, so nothing is compared. The report has its scores on {size}."
        return
    for ranked in (each for each in analysis.rankings if not each.caveat):
        verdicts = ranked.own(analysis.verdicts)
        if ranked.rows.groupby(cell).ngroups == 1:
            yield _in_one_cell(results, ranked.rows, verdicts)
        else:
            yield _across(ranked, ranked.own(analysis.ranks), ranked.own(analysis.rank_pairs), verdicts)


def _in_one_cell(results: StudyResults, summary: pd.DataFrame, verdicts: pd.DataFrame) -> str:
    first = best_first(results, summary).iloc[0]
    title, leader, measure = results.cell_title(first), first["method"], results.measure_of(summary)
    means = summary.set_index("method")["mean"]
    if pd.isna(first["mean"]):
        return f"{title}: no method has a score in every trial."
    if len(summary) == 1:
        return f"{title}: {leader} has a mean {measure.label} of {measure.text(first['mean'])}."
    level = sorted(means.index[means == first["mean"]])
    extreme = f"the {'highest' if measure.higher_is_better else 'lowest'} {measure.label}"
    opening = f"{title}: {listing(level, MOST_NAMES)} {'has' if len(level) == 1 else 'share'} {extreme}"
    opening += f" ({measure.text(first['mean'])})"
    if first["trials"] == 1 and verdicts["p"].isna().all():
        return f"{opening}."
    shown = {name: name + f" ({measure.text(mean)})" * (len(means) <= MOST_NAMES) for name, mean in means.items()}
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
        sentence += f" The others against {results.study.baseline}: {counts}."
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


def _across(ranked: RankedBy, ranks: pd.DataFrame, pairs: pd.DataFrame, verdicts: pd.DataFrame) -> str:
    first = ranks.iloc[0]
    subject = f"By {ranked.measure.label} on {count(first['datasets'], 'dataset')}"
    subject += f" ({ranked.name})" if ranked.labels else ""
    if (ranks["unscored"] == ranks["datasets"]).all():
        return f"{subject}, no method has a score in every trial."
    if len(ranks) == 1:
        return f"{subject}, {first['method']} is the only method."
    leader = first["method"]
    sentences = [f"{subject}, {podium(ranks)}."]
    across = verdicts_of(leader, pairs).set_index("rival")["verdict"]
    if first["datasets"] >= datasets_needed(len(pairs)):
        sentences.append(f"Across datasets, {leader} is {_relations(across, {name: name for name in across.index})}.")
    elif first["datasets"] > 1:
        sentences.append("These are too few datasets for a verdict across them.")
    if not ranks["may_be_best"].all():
        sentences.append(may_be_best_sentence(ranks))
    if (across == "undecided").all():
        own = verdicts_of(leader, verdicts)["verdict"].tolist()
        sentences.append(f"Dataset by dataset, {leader} is {_tally(own)} of its {count(len(own), 'comparison')}.")
    return " ".join(sentences)


def podium(ranks: pd.DataFrame) -> str:
    def rank(value: float, label: str = "") -> str:
        return f" ({label}{value:.1f})" if ranks["datasets"].iloc[0] > 1 else ""

    best = ranks["mean_rank"].iloc[0]
    first, rest = ranks[ranks["mean_rank"] == best], ranks[ranks["mean_rank"] > best]
    place = "comes first" if len(first) == 1 else "share first place"
    text = f"{listing(first['method'], MOST_NAMES)} {place}{rank(best, 'mean rank ')}"
    if chasers := [f"{row.method}{rank(row.mean_rank)}" for row in rest[:2].itertuples()]:
        text += f", then {listing(chasers)}"
    return text
