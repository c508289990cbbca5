"""All verdicts on five methods and 50,000 rows, from the predictions of ten trials. It has no peer."""

from functools import partial
from typing import Literal

import numpy as np
from scipy.special import expit

from bench.case import OURS, Case, Contender, Run, Work
from fairtrial.analysis.decision import Contest, decide
from fairtrial.stats.evidence import from_predictions
from fairtrial.stats.metrics import METRICS, Metric, Scored
from fairtrial.stats.row_test import Design

ROWS, TRIALS, METHODS = 50_000, 10, "abcde"

Kind = Literal["splits", "fixed"]
DESIGNS: dict[Kind, str] = {"splits": "a fifth tested", "fixed": "all tested"}


def _prepare(metric: Metric, kind: Kind) -> Run:
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(2, ROWS))
    truth = np.exp(signal + noise) if metric.task == "regression" else (signal + noise > 0).astype(int)
    tested = [rng.permutation(ROWS)[: ROWS // 5 if kind == "splits" else ROWS] for _ in range(TRIALS)]

    def scored(rows: np.ndarray) -> Scored:
        guess = signal[rows] + rng.normal(0, 0.3, len(rows))
        return Scored(rows, truth[rows], np.exp(guess) if metric.task == "regression" else expit(np.c_[-guess, guess]))

    methods = {name: [scored(rows) for rows in tested] for name in METHODS}

    def run() -> np.ndarray:
        test = from_predictions(metric, methods, Design(kind))
        verdicts = decide(Contest(test.scores, metric, rows=test)).verdicts
        return np.array([pair.high_adjusted - pair.low_adjusted for pair in verdicts])

    return run


def _cases() -> list[Case]:
    return [
        Case(f"{name}, {words}", [Contender(OURS, partial(_prepare, metric, kind))], tolerance=0)
        for kind, words in DESIGNS.items()
        for name, metric in METRICS.items()
    ]


WORK = Work("verdicts", _cases, targets={})
