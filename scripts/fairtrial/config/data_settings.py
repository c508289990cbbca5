"""The settings of splits, of preprocessing and of smoothing."""

import math
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from fairtrial.config.base import Settings

Share = Annotated[float, Field(gt=0, le=1)]


class SplitSettings(Settings):
    fractions: list[PositiveFloat] = Field(default=[0.6, 0.2, 0.2], min_length=3, max_length=3)
    """The shares of training, validation and test rows. They add up to 1."""
    folds: Annotated[int, Field(ge=2)] | None = None
    """Cross-validate: each trial tests one of this many folds. It takes the place of `fractions`."""
    file_counts: bool = False
    """Where a .dt file gives its own three counts, use those in place of `fractions`."""
    shuffle: bool = True
    """If false, the rows are cut in the file's order, without stratifying, and all trials share that split."""
    stratify: bool = True
    """Divide each class in the same shares."""
    max_rows: Annotated[int, Field(ge=10)] | None = 50_000
    """A larger dataset is cut to a random sample of this size, the same in every trial. `null` is no limit."""
    least_of_a_class: NonNegativeInt = 1000
    """Model studies only: that sample keeps so many rows of each class, or all that it has. Scores allow for it."""
    by_evidence: bool = True
    """For a table of your own with dates or subjects: test on later rows or new subjects, if random splits flatter."""
    keep_duplicates_together: bool = True
    """Keep copied rows on one side of each split. Inputs that repeat by the nature of the data are no copies."""

    @field_validator("fractions")
    @classmethod
    def _add_up_to_one(cls, fractions: list[float]) -> list[float]:
        if not math.isclose(sum(fractions), 1, abs_tol=1e-3):
            raise ValueError(f"the three fractions must add up to 1, not {sum(fractions):g}")
        return fractions


class StepSettings(Settings):
    continuous_above: PositiveInt = 10
    """A numeric feature is continuous if it has more distinct training values than this."""
    drop_repeats: bool = True
    """Step 1: drop repeated training rows."""
    spare_natural_repeats: bool = True
    """Step 1 drops only copies, not rows that repeat by the nature of the data; and step 8 learns from such rows."""
    drop_near_constant: bool = True
    """Step 2: drop features that hardly vary."""
    near_constant_share: Share = 0.99
    """Step 2 drops a feature whose commonest value fills this share of its known cells, or more."""
    fill_missing: bool = True
    """Step 4: fill missing cells with the median or commonest level. If false, they fare as with preprocessing off."""
    reduce_skew: bool = True
    """Step 5: take the logarithm of skewed features."""
    skew_limit: NonNegativeFloat = 1.0
    """Step 5 treats features whose skewness is further from 0 than this."""
    clip_outliers: bool = True
    """Step 6: pull outliers back."""
    outlier_iqrs: NonNegativeFloat = 3.0
    """Step 6 leaves values within this many interquartile ranges of the quartiles."""
    outlier_percentile: Annotated[float, Field(ge=0, le=50)] = 1.0
    """Step 6 also leaves values between this percentile and 100 minus it."""
    drop_correlated: bool = True
    """Step 7: drop features that all but repeat an earlier one."""
    correlation_limit: Share = 0.99
    """Step 7 drops a feature whose absolute Pearson correlation with a kept one is above this."""
    drop_unassociated: bool = True
    """Step 8: drop features with no association with the response."""
    association_p: Share = 0.05
    """Step 8 drops a feature whose p-value is above this."""
    association_bins: Annotated[int, Field(ge=2, le=1000)] = 10
    """Step 8 groups a continuous feature into this many quantile bins."""


class SmoothingSettings(Settings):
    window: PositiveInt = 41
    """Points in the centred moving average of the validation loss. Odd; 1 is no smoothing."""
    narrowing: bool = False
    """Narrow the window towards both ends of the history, so that any iteration can be chosen."""
    patience: PositiveInt | None = None
    """Stop once the smooth has gone this many iterations without a new minimum. By default all iterations run."""

    @field_validator("window")
    @classmethod
    def _is_odd(cls, window: int) -> int:
        if window % 2 == 0:
            raise ValueError(f"a centred window must be odd, such as {window + 1}")
        return window
