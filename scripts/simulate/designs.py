"""How often the evidence chooses each test, on tables whose right test is known: python -m simulate.designs [DRAWS]"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairtrial.config.data_settings import SplitSettings
from fairtrial.config.table_options import TableOptions
from fairtrial.store.layout import ChosenDesign
from fairtrial.tables import steps

Rng = np.random.Generator


def _plain(rng: Rng, rows: int) -> pd.DataFrame:
    table = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    return table.assign(y=table["a"] + np.abs(table["b"]) + rng.normal(0, 0.7, rows))


def _days(numbers: np.ndarray) -> pd.DatetimeIndex:
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(numbers, "D")


def idle_dates(rng: Rng) -> pd.DataFrame:
    return _plain(rng, 600).assign(date=_days(rng.integers(1000, size=600)))


def idle_patients(rng: Rng) -> pd.DataFrame:
    table = _plain(rng, 480).assign(patient_id=np.arange(480) // 8)
    return table.assign(y=table["y"] > 0.8)


def known_shops(rng: Rng) -> pd.DataFrame:
    """The shop matters much, but nothing else tells which it is."""
    shops = rng.integers(40, size=800)
    table = _plain(rng, 800).assign(shop=[f"S{shop}" for shop in shops])
    return table.assign(y=table["y"] + rng.normal(0, 5, 40)[shops])


def drift(rng: Rng) -> pd.DataFrame:
    table = _plain(rng, 600).assign(date=_days(np.arange(600)))
    return table.assign(y=table["y"] + rng.normal(0, 0.3, 600).cumsum())


def patients(rng: Rng) -> pd.DataFrame:
    """A patient's rows are alike, and the label has nothing to do with them."""
    who = np.arange(480) // 8
    table = pd.DataFrame(rng.normal(size=(60, 4))[who] + rng.normal(0, 0.2, (480, 4)), columns=list("abcd"))
    return table.assign(patient_id=who + 1000, y=rng.permutation(60)[who] % 2)


def drifting_patients(rng: Rng) -> pd.DataFrame:
    table, days = patients(rng), rng.integers(600, size=480)
    return table.assign(date=_days(days), y=2 * table["y"] + days / 100 + rng.normal(0, 0.3, 480))


def stores(rng: Rng) -> pd.DataFrame:
    store, week = np.divmod(np.arange(25 * 40), 40)
    table = _plain(rng, 1000).assign(store_id=store + 1, date=_days(7 * week))
    return table.assign(y=table["y"] + rng.normal(0, 2, 25)[store] + rng.normal(0, 0.7, (25, 40)).cumsum(1).ravel())


# Each with the keys that a user who knew the truth would give.
WORLDS: dict[Callable[[Rng], pd.DataFrame], dict[str, str]] = {
    idle_dates: {},
    idle_patients: {},
    known_shops: {},
    drift: {"time": "date"},
    patients: {"group": "patient_id"},
    drifting_patients: {"group": "patient_id", "time": "date"},
    stores: {"time": "date", "panel": "store_id"},
}


def design_of(table: pd.DataFrame, seed: int = 0, trials: int = 10, **given: Any) -> ChosenDesign:
    options = TableOptions(target="y", **given).model_dump()
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := str(Path(folder, "table.csv")), index=False)
        return steps.choose_design(steps.read_table(path, options), path, options, SplitSettings(), seed, trials)


if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 100
    seeds = range(2000, 2000 + draws)  # The rules were set on other draws.
    for world, right in WORLDS.items():
        chosen = Counter(str(design_of(world(np.random.default_rng(seed)), seed).options) for seed in seeds)
        print(
            f"{world.__name__}: right in {chosen.pop(str(right), 0)} of {draws}. Otherwise {dict(chosen)}", flush=True
        )
