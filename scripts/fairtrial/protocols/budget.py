"""The pilot rule: trial 0 sets the cap on epochs for its dataset, architecture and optimiser."""

import math
from typing import Any

from fairtrial.config.trial_settings import BudgetSettings, TrialSettings
from fairtrial.data.trial_data import TrialData
from fairtrial.protocols.trial import run_trial


def find_epoch_cap(
    optimiser_class: type,
    params: dict[str, Any],
    data: TrialData,
    hidden: list[int],
    output: str | None,
    settings: TrialSettings,
    seed: int,
) -> int:
    """Run trial 0 until its stopping rule fires, for at most `max_epochs`."""
    until_stop = settings.model_copy(update={"stopping": settings.stopping.model_copy(update={"ends_run": True})})
    pilot = run_trial(optimiser_class, params, data, hidden, output, until_stop, seed, None)
    stop_epoch = pilot.figures["stop_epoch"]
    return cap_after(None if stop_epoch is None else float(stop_epoch), settings.budget)


def cap_after(stop_epoch: float | None, budget: BudgetSettings) -> int:
    """⌈pilot_factor · stop_epoch⌉, held within the budget's bounds; the upper one if the rule never fired."""
    if stop_epoch is None:
        return budget.max_epochs
    # Rounding first keeps a product that is whole but for its last bit from being raised by one.
    cap = math.ceil(round(budget.pilot_factor * stop_epoch, 9))
    return min(max(cap, budget.min_epochs), budget.max_epochs)
