"""Runs a candidate on a table as models-auto would, and has its fold models predict the held-out rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from fairtrial.files import value_digest
from fairtrial.models.built_ins import BUILT_INS
from fairtrial.models.choosing import completed
from fairtrial.models.fit import run_fit
from fairtrial.models.portfolio import Member
from fairtrial.models.prepared import Prepared, prepare
from fairtrial.models.saving import from_bytes
from fairtrial.models.study import ModelStudy
from fairtrial.store.archive import Stored
from fairtrial.store.layout import Run
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.derived import Derived
from fairtrial.tables.splitters import fold

MOST_HELD_OUT = 4000


@dataclass
class Tried(Stored):
    out_of_fold: np.ndarray  # values, or the probabilities of the true classes
    held_out: np.ndarray  # likewise, from the average of the fold models
    seconds: float


@dataclass
class Bench:
    """`dataset` has the held-out rows as its test file."""

    dataset: Dataset
    study: ModelStudy
    folder: Path

    @property
    def own_rows(self) -> np.ndarray:
        return np.arange(self.dataset.rows - self.dataset.held_out)

    @cached_property
    def held_rows(self) -> np.ndarray:
        held = np.arange(len(self.own_rows), self.dataset.rows)
        return np.random.default_rng(0).permutation(held)[:MOST_HELD_OUT]

    @cached_property
    def folds(self) -> list[tuple[Prepared, Derived | None]]:
        """Each with what its encoders make of the held-out rows."""
        trials, held = range(self.study.trials), self.dataset.table.take(self.held_rows)
        splits = [fold(self.dataset, self.own_rows, self.study.split, 0, trial, False) for trial in trials]
        prepared = [prepare(self.dataset, split, None) for split in splits]
        return [(replace(own, encoders=[]), own.derived and Derived.by(own.encoders, held)) for own in prepared]

    def tried(self, member: Member) -> Tried:
        if not (path := self.folder / f"{value_digest(member.model_dump())}.npz").exists():
            self._try(member).save(path)
        return Tried.load(path)

    def _try(self, member: Member) -> Tried:
        dataset, built_in, runs = self.dataset, BUILT_INS[member.method], []
        model, coding = resolve_name(built_in.by_task[dataset.task]), built_in.coding or "one-hot"
        for trial, (prepared, _) in enumerate(self.folds):
            outcome = run_fit(model, member.params, dataset, prepared, self.study.smoothing, coding, trial, keep=True)
            runs.append(Run(0, str(trial), {"trial": trial}, {"split": {"round": 0}}, machine={}, **vars(outcome)))
        out_of_fold, held_out = np.zeros(len(self.own_rows)), np.zeros(len(self.held_rows))
        for run, (_, derived) in zip(runs, self.folds, strict=True):
            chosen, fitting = completed(run, runs), from_bytes(run.arrays["model"])
            rows = chosen.arrays["test_rows"]
            out_of_fold[rows] = self._of_truth(chosen.arrays["test_prediction"], rows)
            prediction = fitting.predict(dataset.table.take(self.held_rows), chosen.figures["best_iteration"], derived)
            held_out += self._of_truth(prediction, self.held_rows) / len(runs)
        return Tried(out_of_fold, held_out, sum(run.figures["seconds"] for run in runs))

    def _of_truth(self, prediction: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if prediction.ndim == 1:
            return prediction
        return prediction[np.arange(len(rows)), self.dataset.target[rows].astype(int)]

    def loss(self, rows: np.ndarray, prediction: np.ndarray) -> float:
        """Log loss or RMSE."""
        if self.dataset.classes:
            return float(-np.log(np.maximum(prediction, 1e-15)).mean())
        errors = prediction - self.dataset.target[rows]
        return float(np.sqrt(errors @ errors / len(rows)))
