"""Preprocessing, off or on: the steps in their order. Each learns from the training rows alone."""

import numpy as np

from fairtrial.config.fit_settings import StepSettings
from fairtrial.data.dataset import Dataset
from fairtrial.data.prepared import Prepared
from fairtrial.data.preprocess_steps.association import drop_unassociated
from fairtrial.data.preprocess_steps.categories import code_categories
from fairtrial.data.preprocess_steps.correlation import drop_correlated
from fairtrial.data.preprocess_steps.missing import fill_missing
from fairtrial.data.preprocess_steps.near_constant import drop_near_constant
from fairtrial.data.preprocess_steps.outliers import clip_outliers
from fairtrial.data.preprocess_steps.repeats import drop_repeats
from fairtrial.data.preprocess_steps.skew import reduce_skew
from fairtrial.data.splits import Split
from fairtrial.errors import UserError


def prepare(dataset: Dataset, split: Split, steps: StepSettings | None) -> Prepared:
    """`steps` is None with preprocessing off."""
    _refuse_constant_target(dataset, split)
    rows = np.concatenate([split.train, split.validation, split.test])
    table = Prepared(
        features=dataset.features[rows].astype(np.float64),
        feature_names=list(dataset.feature_names),
        levels=list(dataset.levels),
        target=dataset.target[rows],
        task=dataset.task,
        classes=list(dataset.classes),
        training_rows=len(split.train),
        validation_rows=len(split.validation),
    )
    if steps is None:
        code_categories(table)
    else:
        _apply(steps, table)
    unfilled = np.flatnonzero(np.isnan(table.features[table.train]).any(axis=0)).tolist()
    table.note("fill_with_mean", "Missing cells become the training mean, for models that cannot take them", unfilled)
    return table


def _apply(steps: StepSettings, table: Prepared) -> None:
    if steps.drop_repeats:
        drop_repeats(table)
    continuous = {
        name
        for column, name in enumerate(table.feature_names)
        if table.levels[column] is None and len(np.unique(table.known(column))) > steps.continuous_above
    }
    if steps.drop_near_constant:
        drop_near_constant(table, steps.near_constant_share)
    code_categories(table)
    if steps.fill_missing:
        fill_missing(table)
    if steps.reduce_skew:
        reduce_skew(table, continuous, steps.skew_limit)
    if steps.clip_outliers:
        clip_outliers(table, continuous, steps.outlier_iqrs, steps.outlier_percentile)
    if steps.drop_correlated:
        drop_correlated(table, steps.correlation_limit)
    if steps.drop_unassociated:
        drop_unassociated(table, continuous, steps.association_p, steps.association_bins)


def _refuse_constant_target(dataset: Dataset, split: Split) -> None:
    for name, rows, harm in (
        ("training", split.train, "there is nothing to learn"),
        ("test", split.test, f"{'R²' if dataset.task == 'regression' else 'AUC'} is undefined"),
    ):
        if len(np.unique(dataset.target[rows])) < 2:
            fix = "" if dataset.task == "regression" else ", and leave `split.shuffle` and `split.stratify` on"
            raise UserError(
                f"'{dataset.target_name}' has only one value in the {len(rows)} {name} row{'s' * (len(rows) != 1)} "
                f"of a split, so {harm}. Use more rows with other values{fix}."
            )
