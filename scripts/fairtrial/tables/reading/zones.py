"""The zone of times that were written with offsets, so that their hours and weekdays are those on its clocks."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from fairtrial.tables.reading.columns import Column

ROWS_JUDGED = 300
_OFFSET = r":\d\d(?:[.,]\d+)? ?(?i:[ap]\.?m\.? ?)?(?i:utc|gmt)?([-+])(\d\d?):?(\d\d)?$"


def written_zone(column: Column, seconds: np.ndarray) -> str | None:
    """A zone whose clocks changed as the offsets do, or else the commonest offset. None if there are none."""
    rows = np.flatnonzero(~np.isnan(seconds))
    rows = rows[np.argsort(seconds[rows])][:: len(rows) // ROWS_JUDGED + 1]
    if column.levels is None or not len(rows):
        return None
    parts = pd.Series([column.levels[int(code)] for code in column.values[rows]]).str.extract(_OFFSET)
    minutes = (parts[1].astype(float) * 60 + parts[2].astype(float).fillna(0)).fillna(0).astype(int)
    minutes = minutes.where(parts[0] != "-", -minutes)
    if not minutes.any():
        return None
    moments = list(zip(seconds[rows].tolist(), minutes.tolist(), strict=True))
    for name in sorted(available_timezones()) if minutes.nunique() > 1 else []:
        zone = ZoneInfo(name)
        if all(datetime.fromtimestamp(at, zone).utcoffset() == timedelta(minutes=own) for at, own in moments):
            return name
    usual = int(minutes.mode()[0])
    return f"{'-' if usual < 0 else '+'}{abs(usual) // 60:02}:{abs(usual) % 60:02}"
