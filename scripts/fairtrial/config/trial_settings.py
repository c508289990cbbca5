"""The settings of one optimiser trial."""

from typing import Literal

from fairtrial.config.base import Settings


class NetworkSettings(Settings):
    pass


class BatchSettings(Settings):
    pass


class StoppingSettings(Settings):
    pass


class BudgetSettings(Settings):
    rule: Literal["pilot", "epochs", "work"] = "pilot"
    max_epochs: int = 200


class TrialSettings(Settings):
    """All four together, as a trial receives them."""

    network: NetworkSettings = NetworkSettings()
    batch: BatchSettings = BatchSettings()
    stopping: StoppingSettings = StoppingSettings()
    budget: BudgetSettings = BudgetSettings()
