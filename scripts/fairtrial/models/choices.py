"""refit.json: for each dataset and method, what a refit would fit. The stage `tables` writes it."""

import json
from pathlib import Path
from typing import Any

from fairtrial.errors import UserError

FILE, FORMAT = "refit.json", 1


def read_choices(folder: Path) -> dict[str, Any] | None:
    try:
        return json.loads((folder / FILE).read_bytes())
    except (OSError, ValueError):
        return None


def refuse_unusable(choices: dict[str, Any] | None, folder: Path) -> dict[str, Any]:
    if choices is None:
        raise UserError(
            f"{folder} has no sound {FILE}. Only a study of models has one, once this release has made its tables. "
            "Name the study's own folder, or run the study again."
        )
    if choices["format"] > FORMAT:
        raise UserError(f"{folder} was written by a later fairtrial. Upgrade this one.")
    return choices
