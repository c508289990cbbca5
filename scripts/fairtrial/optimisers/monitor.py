"""Follows a trial: its errors, its best weights, where the stopping rule fires, and whether it diverges."""

from typing import Any

import numpy as np

from fairtrial.optimisers.engines import Measurements
from fairtrial.optimisers.problem import TEST, TRAINING, VALIDATION, Problem
from fairtrial.optimisers.schedule import Schedule
from fairtrial.optimisers.settings import StoppingSettings
from fairtrial.optimisers.stopping import first_true, generalisation_loss, pq_fires, training_progress


class Monitor:
    """A measurement finds the training error. Some are also looks, which find all three and test the rule."""

    def __init__(self, problem: Problem, schedule: Schedule, stopping: StoppingSettings) -> None:
        self.problem, self.schedule, self.stopping = problem, schedule, stopping
        self.is_over = False
        self.diverged = False
        self.stop: int | None = None  # the look at which the rule first fired
        self.best_weights: np.ndarray | None = None
        self.measured = 0
        self.last: dict[str, Any] = {}  # the counts at the run's last measurement
        self._lowest = np.inf
        self._recent_training = np.empty(0)
        self._looked = 0
        self._looks: list[dict[str, np.ndarray]] = []

    def looks(self) -> dict[str, np.ndarray]:
        """`ticks`, `work`, `seconds` and the three errors, with an entry for each look."""
        return {name: np.concatenate([part[name] for part in self._looks]) for name in self._looks[0]}

    def observe(self, new: Measurements) -> None:
        """Take in the next measurements. Any that come after the run's end are ignored."""
        count = len(new.ticks)
        is_look = (self.measured + np.arange(1, count + 1)) % self.stopping.look_every == 0
        is_look |= new.ticks >= self.schedule.end
        looked_at = new.weights if is_look.all() else new.weights[is_look]
        errors = np.full((3, count), np.inf, np.float32)
        in_bulk = not self.stopping.ends_run  # Only then can an engine train far ahead.
        with np.errstate(over="ignore"):
            errors[TRAINING] = self.problem.errors(new.weights, TRAINING, in_bulk)
            errors[VALIDATION, is_look] = self.problem.errors(looked_at, VALIDATION, in_bulk)
            errors[TEST, is_look] = self.problem.errors(looked_at, TEST, in_bulk)

        # Test rows must decide nothing, not even where a run ends.
        finite = np.isfinite(new.weights).all(axis=1) & np.isfinite(errors[TRAINING])
        broken = first_true(~(finite & (np.isfinite(errors[VALIDATION]) | ~is_look)))
        kept = count if broken is None else broken

        fired = self._first_firing(errors[:, :kept], is_look[:kept]) if self.stop is None else None
        if fired is not None:
            self.stop = self._looked + int(is_look[:fired].sum())
        if fired is not None and self.stopping.ends_run:
            kept, last, self.is_over = fired + 1, fired, True
        else:
            last, self.diverged = min(kept, count - 1), broken is not None
            self.is_over = self.diverged or new.ticks[-1] >= self.schedule.end

        self.measured += kept
        self.last = {name: values[last].item() for name, values in new._asdict().items() if name != "weights"}
        self._keep(new, errors, np.flatnonzero(is_look[:kept]))

    def _first_firing(self, errors: np.ndarray, is_look: np.ndarray) -> int | None:
        stopping, strip = self.stopping, self.schedule.strip
        training = np.concatenate([self._recent_training, errors[TRAINING]])
        progress = training_progress(training, strip)[len(self._recent_training) :]
        self._recent_training = training[-strip:]
        loss = generalisation_loss(np.concatenate([[self._lowest], errors[VALIDATION]]))[1:]

        fires = pq_fires(loss, progress, stopping.alpha) if stopping.rule == "pq" else loss > stopping.alpha
        if stopping.min_progress is not None:
            fires |= progress < stopping.min_progress
        return first_true(fires & is_look)

    def _keep(self, new: Measurements, errors: np.ndarray, looks: np.ndarray) -> None:
        self._looked += len(looks)
        self._looks.append(
            {
                "ticks": new.ticks[looks],
                "work": new.work[looks],
                "seconds": new.seconds[looks],
                "training_error": errors[TRAINING, looks],
                "validation_error": errors[VALIDATION, looks],
                "test_error": errors[TEST, looks],
            }
        )
        if len(looks):
            best = looks[errors[VALIDATION, looks].argmin()]
            if errors[VALIDATION, best] < self._lowest:
                self._lowest, self.best_weights = float(errors[VALIDATION, best]), new.weights[best].copy()
