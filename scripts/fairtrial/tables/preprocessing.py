"""The eight preprocessing steps. Each is fitted to training rows, and can then transform any rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from fairtrial.config.data_settings import StepSettings
from fairtrial.tables.association import anova_p, chi_square_p, numbered, p_within, quantile_groups
from fairtrial.tables.dataset import Task
from fairtrial.tables.features import Features, Standardiser, known, standardised
from fairtrial.tables.repeats import first_copy, first_equal_row


class Preprocessor:
    """All the steps in their order. With no `settings`, preprocessing is off, and only categories are coded."""

    def __init__(self, settings: StepSettings | None, task: Task) -> None:
        self.settings, self.task = settings, task

    def fit(self, training: Features, target: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Step 1 is the only one that picks rows. It leaves in `rows_` those that a model should be fitted to."""
        # An entry for each step that changed something: `step` (its name), `text` (a sentence) and `features`.
        self.record_: list[dict[str, Any]] = []
        self.rows_ = np.arange(len(target))
        if self.settings and self.settings.drop_repeats:
            inputs = first_copy(training.values, target) if self.settings.spare_natural_repeats else training.values
            self.rows_ = np.unique(
                first_equal_row(np.column_stack([inputs, target, *([] if weights is None else [weights])]))
            )
            if repeats := len(target) - len(self.rows_):
                text = f"Dropped {repeats:,} of {len(target):,} training rows as repeats."
                self.record_.append({"step": "drop_repeats", "text": text, "features": []})
        training, target = training.take(self.rows_), target[self.rows_]
        self.steps_ = list(self._steps(training))
        for step in self.steps_:
            training = step.fit(training, target).transform(training)
            self._note(step.name, step.action, step.touched_)
        unfilled = [name for name, _, values in training.columns() if np.isnan(values).any()]
        self._note(
            "fill_with_mean", "Missing cells become the training mean, for models that cannot take them", unfilled
        )
        return self

    def transform(self, features: Features) -> Features:
        for step in self.steps_:
            features = step.transform(features)
        return features

    def _note(self, step: str, action: str, names: list[str]) -> None:
        if names:
            self.record_.append({"step": step, "text": f"{action}: {', '.join(names)}.", "features": names})

    def _steps(self, training: Features) -> Iterator["Transformer"]:
        if (settings := self.settings) is None:
            yield CodeCategories()
            return
        continuous = {
            name
            for name, levels, values in training.columns()
            if levels is None and len(np.unique(known(values))) > settings.continuous_above
        }
        if settings.drop_near_constant:
            yield DropNearConstant(settings.near_constant_share)
        yield CodeCategories()
        if settings.fill_missing:
            yield FillMissing()
        if settings.reduce_skew:
            yield ReduceSkew(continuous, settings.skew_limit)
        if settings.clip_outliers:
            yield ClipOutliers(continuous, settings.outlier_iqrs, settings.outlier_percentile)
        if settings.drop_correlated:
            yield DropCorrelated(settings.correlation_limit)
        if settings.drop_unassociated:
            yield DropUnassociated(
                continuous, self.task, settings.association_p, settings.association_bins, settings.spare_natural_repeats
            )


class Transformer(ABC):
    name: ClassVar[str]
    action: ClassVar[str]
    touched_: list[str]  # the features that it changed in the training rows

    @abstractmethod
    def fit(self, training: Features, target: np.ndarray) -> Self: ...

    @abstractmethod
    def transform(self, features: Features) -> Features: ...


class _Dropper(Transformer):
    def transform(self, features: Features) -> Features:
        return features.without(set(self.touched_))


class _ByColumn(Transformer):
    learned_: dict[str, Any]  # by feature

    def transform(self, features: Features) -> Features:
        values = features.values.copy()
        for column, name in enumerate(features.names):
            if name in self.learned_:
                values[:, column] = self.apply(values[:, column], self.learned_[name])
        return replace(features, values=values)

    @abstractmethod
    def apply(self, values: np.ndarray, learned: Any) -> np.ndarray: ...


@dataclass
class DropNearConstant(_Dropper):
    """Step 2: features whose commonest value fills nearly all known cells, and those with no known cell."""

    name, action = "drop_near_constant", "Dropped, as empty or nearly constant"
    share: float

    def fit(self, training: Features, target: np.ndarray) -> Self:
        counts = {name: np.unique(known(values), return_counts=True)[1] for name, _, values in training.columns()}
        self.touched_ = [name for name, own in counts.items() if not len(own) or own.max() / own.sum() >= self.share]
        return self


class CodeCategories(Transformer):
    """Step 3: as integers, in sorted order. A level unseen in training counts as missing, and shifts no code."""

    name, action = "code_categories", "Coded by the levels seen in training"

    def fit(self, training: Features, target: np.ndarray) -> Self:
        self.levels_ = {
            name: [levels[int(code)] for code in np.unique(known(values))]
            for name, levels, values in training.columns()
            if levels is not None
        }
        self.touched_ = list(self.levels_)
        return self

    def transform(self, features: Features) -> Features:
        coded = features.values.copy()
        for column, (name, levels, values) in enumerate(features.columns()):
            if levels is not None:
                seen = {level: code for code, level in enumerate(self.levels_[name])}
                codes = np.array([*(seen.get(level, np.nan) for level in levels), np.nan])
                coded[:, column] = codes[np.nan_to_num(values, nan=len(levels)).astype(int)]
        return Features(coded, features.names, [self.levels_.get(name) for name in features.names])


class FillMissing(_ByColumn):
    """Step 4: with the median; a category's, with its commonest level (the first, if tied)."""

    name, action = "fill_missing", "Filled missing cells with the median or the commonest level"

    def fit(self, training: Features, target: np.ndarray) -> Self:
        self.learned_, self.touched_ = {}, []
        for name, levels, values in training.columns():
            if len(cells := known(values)):
                self.learned_[name] = np.median(cells) if levels is None else np.bincount(cells.astype(int)).argmax()
                self.touched_ += [name] * (len(cells) < len(values))
        return self

    def apply(self, values: np.ndarray, learned: float) -> np.ndarray:
        return np.where(np.isnan(values), learned, values)


@dataclass
class ReduceSkew(_ByColumn):
    """Step 5: log(1 + (x − min)/s) of a skewed continuous feature, if that leaves it less skewed.

    s is median − min, or mean − min where that is 0. A left tail is treated as a mirrored right one.
    """

    name, action = "reduce_skew", "Took the logarithm, to reduce skew"
    continuous: set[str]
    limit: float

    def fit(self, training: Features, target: np.ndarray) -> Self:
        self.learned_ = {}
        for name, _, values in training.columns():
            if name in self.continuous and abs(before := skewness(cells := known(values))) > self.limit:
                side = np.sign(before)
                least = (side * cells).min()
                learned = side, least, np.median(side * cells - least) or np.mean(side * cells - least)
                if abs(skewness(self.apply(cells, learned))) < abs(before):
                    self.learned_[name] = learned
        self.touched_ = list(self.learned_)
        return self

    def apply(self, values: np.ndarray, learned: tuple[Any, Any, Any]) -> np.ndarray:
        side, least, scale = learned
        return side * np.log1p(np.maximum(side * values - least, 0) / scale)


@dataclass
class ClipOutliers(_ByColumn):
    """Step 6: pull a continuous feature's outliers back to its fences."""

    name, action = "clip_outliers", "Pulled outliers back"
    continuous: set[str]
    iqrs: float
    percentile: float

    def fit(self, training: Features, target: np.ndarray) -> Self:
        self.learned_, self.touched_ = {}, []
        for name, _, values in training.columns():
            if name not in self.continuous:
                continue
            cells = known(values)
            low_tail, q1, q3, high_tail = np.percentile(cells, [self.percentile, 25, 75, 100 - self.percentile])
            if q1 < q3:
                # Without the percentiles, the fences would flatten bimodal and zero-heavy features.
                low, high = min(q1 - self.iqrs * (q3 - q1), low_tail), max(q3 + self.iqrs * (q3 - q1), high_tail)
                self.learned_[name] = low, high
                self.touched_ += [name] * bool(cells.min() < low or cells.max() > high)
        return self

    def apply(self, values: np.ndarray, learned: tuple[float, float]) -> np.ndarray:
        return np.clip(values, *learned)


@dataclass
class DropCorrelated(_Dropper):
    """Step 7: going left to right, a feature that is all but perfectly correlated with one already kept."""

    name, action = "drop_correlated", "Dropped, as nearly a copy of an earlier feature"
    limit: float

    def fit(self, training: Features, target: np.ndarray) -> Self:
        scores = np.array([Standardiser().fit(values).transform(values) for values in training.values.T])
        kept = np.zeros(len(scores), dtype=bool)
        for column, score in enumerate(scores):
            pearson = np.minimum(np.abs(scores[:column] @ score) / len(target), 1)
            kept[column] = not (pearson[kept[:column]] > self.limit).any()
        self.touched_ = [name for name, stays in zip(training.names, kept, strict=True) if not stays]
        return self


@dataclass
class DropUnassociated(_Dropper):
    """Step 8: features with no association with the response. The best feature always stays.

    Each feature is tested alone, so one that acts only through an interaction is dropped too. With `within_repeats`,
    in a table of few different inputs, it stays if it matters among rows that agree in all the other features.
    """

    name, action = "drop_unassociated", "Dropped, as showing no association with the response"
    continuous: set[str]
    task: Task
    p_limit: float
    bins: int
    within_repeats: bool

    def fit(self, training: Features, target: np.ndarray) -> Self:
        test = anova_p if self.task == "regression" else chi_square_p
        p_values = {
            name: test(quantile_groups(values, self.bins) if name in self.continuous else numbered(values), target)
            for name, _, values in training.columns()
        }
        best = min(p_values, key=p_values.__getitem__, default=None)
        self.touched_ = [name for name, p in p_values.items() if p > self.p_limit and name != best]
        if (
            self.within_repeats
            and self.touched_
            and len(np.unique(first_equal_row(training.values))) * 5 <= len(target)
        ):
            self.touched_ = [
                name
                for name, _, values in training.columns()
                if name in self.touched_
                and p_within(first_equal_row(training.without([name]).values), values, target, test) > self.p_limit
            ]
        return self


def skewness(values: np.ndarray) -> float:
    """The uncorrected moment estimate."""
    return float(np.mean(standardised(values) ** 3))
