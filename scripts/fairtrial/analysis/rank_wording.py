"""Sentences on a ranking across datasets, for the page and the terminal alike."""

from collections.abc import Mapping

import pandas as pd

from fairtrial.stats.across import datasets_to_rule_out
from fairtrial.stats.comparisons import LEVEL, p_value
from fairtrial.stats.rank_tests import FEWEST_FOR_ELO
from fairtrial.wording import listing, number


def friedman_sentence(tests: Mapping[str, float]) -> str:
    """`tests` are those of a ranking with at least two datasets and two methods."""
    differ = tests["iman_davenport_p"] < LEVEL
    p, f_p = (f"p = {p_value(tests[key])}".replace("= <", "< ") for key in ("friedman_p", "iman_davenport_p"))
    return (
        f"The ranks differ {'by more' if differ else 'no more'} than chance would explain "
        f"(Friedman χ² = {number(tests['friedman_chi2'])}, {p}; Iman–Davenport {f_p}). "
        f"Nemenyi's critical difference is {tests['critical_difference']:.2f} ranks."
    )


def ranks_differ_sentence(tests: Mapping[str, float]) -> str:
    sentence = friedman_sentence(tests)
    if (tests["friedman_p"] < LEVEL) != (tests["iman_davenport_p"] < LEVEL):
        sentence += " The two tests disagree. Iman–Davenport's counts, as Friedman's χ² is rough on few datasets."
    return sentence


def may_be_best_sentence(ranks: pd.DataFrame) -> str:
    kept, methods = ranks.loc[ranks["may_be_best"], "method"].tolist(), len(ranks)
    if len(kept) == methods:
        needed = datasets_to_rule_out(methods)
        why = f" It takes at least {needed} datasets to rule one out." * bool(ranks["datasets"].iloc[0] < needed)
        return f"{'Either method' if methods == 2 else 'Any method'} may be best across datasets.{why}"
    if len(kept) == 1:
        return f"Only {kept[0]} may be best across datasets, with 95% confidence."
    rest = "the other is" if methods - len(kept) == 1 else f"the other {methods - len(kept)} are"
    return f"{listing(kept)} may be best across datasets. With 95% confidence, {rest} not."


def elo_sentence(ranks: pd.DataFrame) -> str:
    rates = "The win rate is over all rivals and datasets, with a tie as half."
    if ranks["elo"].isna().all():
        return f"{rates} Elo takes at least {FEWEST_FOR_ELO} datasets."
    return f"{rates} A lead of 400 Elo means odds of ten to one on a dataset."
