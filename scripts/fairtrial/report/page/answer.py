"""The first screen: what to use on each dataset, in plain words."""

import math
from collections.abc import Iterator

import pandas as pd

from fairtrial.analysis.results import StudyResults
from fairtrial.report.page import cautions
from fairtrial.report.page.blocks import Block, Bullets, Card, Cards, Cell, Picks, Section, Table, Text
from fairtrial.report.page.cells import setting_words
from fairtrial.report.page.terms import Glossary
from fairtrial.report.standings import Standing, standings, winning_settings
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.wording import NO_VALUE, count, listing, rounded_up

MOST_CARDS = 3  # in a row; more recommendations get a table
ERRATIC = 5  # times as far as any other rival may be ahead
LONGEST_SETTING = 60  # characters; a longer one is named by its draw
CLEAR, NARROW, SAFE, CLOSE = "Clear winner", "Narrow winner", "Safe choice", "Close call"
STANDINGS = {
    CLEAR: "every other method is ruled out",
    NARROW: "it is the best, but leads another by too little to matter",
    SAFE: "others may be as good, but none is better by enough to matter",
    CLOSE: "the data cannot tell it from its rivals",
}


def answer(results: StudyResults, glossary: Glossary) -> list[Block]:
    every = standings(results)
    cards = [_card(results, standing) for standing in every]
    few = len(cards) <= MOST_CARDS
    warnings = [*([] if few else cautions.on_datasets(results)), *cautions.on_study(results)]
    blocks: list[Block] = [_picks(cards, "narrow" * few)] * (len(cards) > 1)
    blocks += [Cards(cards)] if few else _doubts(cards)
    blocks += [Section("Before you act", [Bullets(warnings, "cautions")])] * bool(warnings)
    blocks += glossary.below(blocks)
    if not few:
        reasons = Section("The reasons in words", [Cards(cards)], folded=True)
        blocks += glossary.explained([_table(results, every, cards), reasons])
    if results.analysis.scores["score"].notna().any():
        blocks += glossary.explained([Section("Also found", list(map(Text, results.presenter().findings())))])
    return blocks


def _picks(cards: list[Card], style: str) -> Picks:
    places: dict[str, list[Cell]] = {}
    for card in cards:
        mark, look = (" ⚠", "doubted") if card.cautions else ("", "")
        places.setdefault(card.method, []).append(Cell(card.title + mark, look, dataset=card.dataset))
    return Picks(dict(sorted(places.items(), key=lambda item: (not item[0], -len(item[1])))), style)


def _doubts(cards: list[Card]) -> list[Block]:
    close = sum(card.standing.text == CLOSE for card in cards)
    share = f"All {close}" if close == len(cards) else f"{close} of these {len(cards)}"
    calls = "is a close call" if close == 1 else "are close calls"
    return [Text(f"{share} {calls}, in which another method may well be the better one.")] if close else []


def _card(results: StudyResults, standing: Standing) -> Card:
    dataset, method, presenter = standing.dataset, standing.method, results.presenter()
    warnings = list(cautions.on_dataset(results, dataset))
    if not method:
        return Card(dataset, standing.title, "", "", _badge(standing), [standing.advice["reason"]], warnings)
    if standing.left_out:
        names = listing(standing.left_out, MOST_NAMES)
        warnings.append(f"Not considered, for want of a score in every trial: {names}.")
    reasons = [*_reasons(results, standing), *presenter.remarks(standing.advice)]
    runs = standing.own(results.runs)
    runs = runs[runs[results.cell[-1]] == standing.advice[results.cell[-1]]]
    if setting := winning_settings(runs).get(method):
        reasons.append(_best_setting(results, method, setting))
    return Card(dataset, standing.title, method, presenter.manner(standing.advice), _badge(standing), reasons, warnings)


def _best_setting(results: StudyResults, method: str, setting: str) -> str:
    if results.study.methods[method].ranges:
        draw = list(results.study.settings(method)).index(setting) + 1
        if draw == 1 or len(setting) > LONGEST_SETTING:
            return f"Its best setting is {'the default' if draw == 1 else f'draw {draw}, marked ★ under Datasets'}."
    return f"Its best setting is {setting_words(setting)}."


def _badge(standing: Standing) -> Cell:
    lost = standing.advice["most_lost"]
    if len(standing.methods) < 2 or math.isinf(lost):
        text = ["No recommendation", "Only candidate", "Not tested"][min(len(standing.methods), 2)]
        return Cell(text, "verdict undecided")
    if _rivals(standing):
        text = SAFE if lost <= standing.margin else CLOSE
    else:
        text = NARROW if _just_behind(standing) else CLEAR
    return Cell(text, "verdict " + ("equivalent" if text == CLOSE else "better"), hint=STANDINGS[text])


def _rivals(standing: Standing) -> list[str]:
    methods = standing.methods
    return [method for method in methods.loc[methods["may_be_best"], "method"] if method != standing.method]


def _just_behind(standing: Standing) -> list[str]:
    """Those that are shown to be behind the best, and also to be within the margin of it."""
    methods = standing.methods
    near = (methods[["low", "high"]].abs() <= standing.margin).all(axis="columns")
    return methods.loc[near & ~methods["may_be_best"], "method"].tolist()


def _reasons(results: StudyResults, standing: Standing) -> Iterator[str]:
    method, measure, methods, lost = standing.method, standing.measure, standing.methods, standing.advice["most_lost"]
    leader, own = methods.iloc[0], standing.advice["score"]
    opening = f"Its {measure.label} is {measure.text(own)}"
    opening += f", averaged over {standing.trials} trials" if standing.trials > 1 else " in the one trial"
    if len(methods) == 1:
        yield f"{opening}. There is no other method to choose."
        return
    if method == leader["method"]:
        shared = (methods["score"] == own).sum() > 1
        yield f"{opening}: {'joint' if shared else 'the'} best of {count(len(methods), results.study.noun)}."
    else:
        best = measure.text(leader["score"])
        yield f"{opening}. {leader['method']} has {best}, but {method} is simpler or cheaper."
    if math.isinf(lost):
        yield "That lead could not be tested, and may be luck."
        return
    near = _just_behind(standing)
    if ruled_out := [name for name in methods.loc[~methods["may_be_best"], "method"] if name not in near]:
        yield f"{listing(ruled_out, MOST_NAMES)} can be ruled out."
    if near:
        yield f"{listing(near, MOST_NAMES)} {'is' if len(near) == 1 else 'are'} behind, but by too little to matter."
    rivals = _rivals(standing)
    erratic, lost = _erratic_rival(standing) or (None, lost)
    if steady := [rival for rival in rivals if rival != erratic]:
        size = ", too little to matter" * bool(lost <= standing.margin)
        bound = f"or better by up to {rounded_up(lost)}{size}" if lost else "but no better"
        yield f"{listing(steady, MOST_NAMES)} may be as good, {bound}."
    if erratic:
        yield f"{erratic} scores worse, but so erratically that it cannot be ruled out."
    yield from _in_spite_of_verdicts(results, standing)


def _erratic_rival(standing: Standing) -> tuple[str, float] | None:
    """One that is far behind and yet makes the bound vast, and the bound on all the others."""
    table, sign = standing.methods, standing.measure.sign
    rivals = table[table["method"].isin(_rivals(standing))]
    if standing.method != table["method"].iloc[0] or len(rivals) < 2:
        return None
    leads = (sign * rivals[["low", "high"]]).max(axis="columns").sort_values()
    wildest, others = rivals.loc[leads.index[-1]], max(float(leads.iloc[-2]), 0.0)
    is_erratic = leads.iloc[-1] > ERRATIC * others and abs(wildest["difference"]) > others
    return (wildest["method"], others) if is_erratic else None


def _defeats(results: StudyResults, standing: Standing) -> pd.DataFrame:
    """The verdicts that call a method worse although it may be best: one for each such `loser`, with its `winner`."""
    verdicts = standing.own(results.analysis.verdicts)
    decided = verdicts[verdicts["verdict"].isin(["better", "worse"])]
    a_won = decided["verdict"] == "better"
    sides = decided.assign(
        winner=decided["a"].where(a_won, decided["b"]), loser=decided["b"].where(a_won, decided["a"])
    )
    return sides[sides["loser"].isin([standing.method, *_rivals(standing)])].drop_duplicates("loser")


def _in_spite_of_verdicts(results: StudyResults, standing: Standing) -> Iterator[str]:
    if (defeats := _defeats(results, standing)).empty:
        return
    several = standing.own(results.analysis.summary).groupby(results.cell).ngroups > 1
    pairs = [
        f"{row['loser']} loses to {row['winner']}" + f" with {results.variant_title(row)}" * several
        for _, row in defeats.iterrows()
    ]
    yield f"In the tables below, {listing(pairs, 2)}. {_why_both(several)}"


def _why_both(several_variants: bool) -> str:
    how = ", each in the variant that suits it" * several_variants
    return f"That judges one pair alone; this advice weighs all methods at once{how}, and so can differ."


def _table(results: StudyResults, every: list[Standing], cards: list[Card]) -> Table:
    rows, marked = [], False
    for standing, card in zip(every, cards, strict=True):
        advice, measure = standing.advice, standing.measure
        losers = set(_defeats(results, standing)["loser"]) if card.method else set()
        rivals = [rival + "†" * (rival in losers) for rival in _rivals(standing)]
        marked |= any(rival in losers for rival in _rivals(standing))
        lost = rounded_up(advice["most_lost"]) if math.isfinite(advice["most_lost"]) else NO_VALUE
        rows.append(
            {
                "Dataset": Cell(card.title + " ⚠" * bool(card.cautions), "name", dataset=card.dataset),
                "Use": Cell(card.method, "name best", card.method) if card.method else Cell(NO_VALUE),
                "How sure": card.standing,
                "How": Cell(card.manner),
                "Measure": Cell(measure.short),
                "Score": Cell(measure.text(advice["score"]), "number", value=advice["score"]),
                "Most you lose": Cell(lost, "number", value=advice["most_lost"]),
                "May be as good": Cell(", ".join(rivals), "prose"),
            }
        )
    titles = [title for title in rows[0] if any(row[title].text for row in rows)]
    header = [Cell(title, "number" * ("number" in rows[0][title].style)) for title in titles]
    shown = {card.standing.text for card in cards}
    notes = [f"{text}: {meaning}." for text, meaning in STANDINGS.items() if text in shown]
    notes.append("Most you lose: against the truly best method, with 95% confidence.")
    if marked:
        several = results.analysis.summary.groupby(results.cell).ngroups > len(every)
        notes.append(f"† loses to another method in the tables below. {_why_both(several)}")
    return Table("Which method to use", header, [[row[title] for title in titles] for row in rows], " ".join(notes))
