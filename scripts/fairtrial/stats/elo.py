"""Elo ratings and win rates from ranks, which are datasets x methods. Each dataset is a contest for every pair."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit

FEWEST_DATASETS = 4  # on fewer, most pairs are clean sweeps, which say nothing of the size of a lead
ORIGIN = 1000
SCALE = 400 / math.log(10)  # a lead of 400 is odds of ten to one
IMAGINED_WINS = 0.25  # for each side: a tie of half a dataset's weight


def win_rates(ranks: np.ndarray) -> np.ndarray:
    """The share of its contests that each method wins, with a tie as half."""
    methods = ranks.shape[1]
    return (methods - ranks.mean(axis=0)) / (methods - 1) if methods > 1 else np.full(1, np.nan)


def ratings(ranks: np.ndarray, anchor: int | None = None) -> np.ndarray:
    """Bradley and Terry's maximum likelihood. The method numbered `anchor` is at ORIGIN, or else the mean is."""
    datasets, methods = ranks.shape
    if datasets < FEWEST_DATASETS or methods < 2:
        return np.full(methods, np.nan)
    wins = np.array([(1 + np.sign(ranks - own[:, None])).sum(axis=0) / 2 for own in ranks.T])
    # Methods that never lose to the rest would be infinitely far ahead, so only such pairs get an imagined tie.
    tier = connected_components(wins, connection="strong")[1]
    wins += IMAGINED_WINS * (tier[:, None] != tier)
    strengths = SCALE * _likeliest(wins / datasets)
    return ORIGIN + strengths - (strengths.mean() if anchor is None else strengths[anchor])


def _likeliest(wins: np.ndarray) -> np.ndarray:
    def cost_and_slope(strengths: np.ndarray) -> tuple[float, np.ndarray]:
        leads = strengths[:, None] - strengths
        surprises = wins * expit(-leads)
        return -float((wins * log_expit(leads)).sum()), surprises.sum(axis=0) - surprises.sum(axis=1)

    return minimize(cost_and_slope, np.zeros(len(wins)), jac=True, method="BFGS", options={"gtol": 1e-9}).x
