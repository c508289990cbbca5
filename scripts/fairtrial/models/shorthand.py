"""What `compare` fills in, alike on the command line and in Python."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fairtrial.models.built_ins import BUILT_INS

_DRAWS_LIKE_A_GRID = 6  # The presets' grids have six settings.


def stem_of(path: str) -> str:
    return Path(path.removesuffix(".gz")).stem


def study_name(title: str) -> str:
    return re.sub(r"[^\w .+-]+", "_", title).strip(" .+-") or "study"


def entry_of_named(method: str, preset: dict[str, Any]) -> dict[str, Any]:
    """Of a method that is given by its name alone. Beside tuned methods, a built-in must be tuned too."""
    usual = {"space": "default"} if method in BUILT_INS and BUILT_INS[method].space else {}
    return preset.get("methods", {}).get(method, usual)


def search_for(named: Iterable[str], preset: dict[str, Any]) -> dict[str, Any]:
    """The study's keys that give those methods as many settings as the preset's have."""
    if "search" not in preset and any("space" in entry_of_named(method, preset) for method in named):
        return {"search": {"draws": _DRAWS_LIKE_A_GRID}}
    return {}
