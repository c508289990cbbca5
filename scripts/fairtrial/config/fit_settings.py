"""The settings of splits, preprocessing and the choice of iteration."""

from fairtrial.config.base import Settings


class SplitSettings(Settings):
    pass


class StepSettings(Settings):
    pass


class SmoothingSettings(Settings):
    pass
