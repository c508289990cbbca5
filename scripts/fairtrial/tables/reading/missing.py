"""The ways of writing a missing cell, and sentinels that the user may have forgotten to declare."""

import numpy as np

FAILED_FORMULAS = {"#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!", "#WERT!", "#ERROR!"}
ALWAYS_MISSING = {
    *("", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "-nan", "NaT", "<NA>"),
    *("NULL", "null", "Null", "(null)", "\\N", "#N/A", "#NA", "#NV"),
    *FAILED_FORMULAS,
}
# In any letter case. Among words these are categories: a class may be "-", and an alley "None".
MISSING_AMONG_NUMBERS = {
    *("-", "--", "---", "–", "—", ".", "..", "...", "…", "??", "*"),
    *("na", "n/a", "n.a", "nan", "none", "nil", "missing", "n.d.", "n/d", "k.a.", "(blank)"),
}
INFINITIES = {sign + word for sign in ("", "+", "-", "−") for word in ("inf", "infinity", "∞", "1.#inf")}

NINES = [10.0**digits - 1 for digits in range(2, 10)]
USUAL_SENTINELS = [
    *NINES,
    *(-nines for nines in NINES),
    *(-1.0, -9.0, -200.0, -777.0, -888.0, -99.9, -99.99, -999.25, -999.9, -9999.9, 999.9, 9999.9),
    *(-32768.0, -2147483648.0, 1e20, 1e30, -1e30),
]


def likely_sentinels(known: np.ndarray) -> list[float]:
    """Usual sentinels that stand apart from the rest of a column."""
    least, most = float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))
    within = [value for value in USUAL_SENTINELS if least <= value <= most]
    if not within or not (usual := np.isin(known, within)).any():
        return []
    suspects = []
    for value, count in zip(*np.unique(known[usual], return_counts=True), strict=True):
        ordinary = abs(value) < 99  # -1, -9 are also ordinary values, so they need more to go on
        if ordinary and count < max(3, 0.01 * len(known)):
            continue
        rest = known[~usual | (np.abs(known) < abs(value))]
        if len(rest) == 0 or rest.min() == rest.max():
            continue
        low, high = rest.min(), rest.max()
        far_outside = max(low - value, value - high) > high - low
        only_negative = value < 0 <= low
        if ordinary:
            suspect = only_negative and len(np.unique(rest)) > 10
        else:
            suspect = far_outside or only_negative or (value < 0 and is_spike(count, rest))
        if suspect:
            suspects.append(float(value))
    return suspects


def is_spike(count: int, rest: np.ndarray) -> bool:
    return count >= 3 * np.unique(rest, return_counts=True)[1].max()
