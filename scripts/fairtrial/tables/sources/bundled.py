"""The small real datasets that scikit-learn ships, and one that it makes up."""

import numpy as np
import pandas as pd
from sklearn import datasets

from fairtrial.tables.dataset import Dataset


def read_bundled(name: str) -> Dataset:
    if name == "friedman1":
        return _friedman1()
    regression = name == "diabetes"
    # By default diabetes comes standardised over all rows, test rows included.
    bunch = datasets.load_diabetes(scaled=False) if regression else getattr(datasets, f"load_{name}")()
    return Dataset(
        table=pd.DataFrame(bunch.data, columns=list(map(str, bunch.feature_names)), dtype=np.float64),
        target=bunch.target.astype(np.float64),
        target_name="progression" if regression else "class",
        task="regression" if regression else "classification",
        classes=[] if regression else [str(label) for label in bunch.target_names],
    )


def _friedman1() -> Dataset:
    """Friedman's (1991) curved function of five of ten uniform inputs, with his noise."""
    features, target = datasets.make_friedman1(3000, noise=1, random_state=0)
    table = pd.DataFrame(features, columns=[f"x{number}" for number in range(1, 11)])
    return Dataset(table=table, target=target, target_name="y", task="regression")
