"""How axes name errors, epochs and work."""

import pandas as pd

from fairtrial.optimisers.results import TEST_CROSS_ENTROPY
from fairtrial.optimisers.study import OptimiserStudy
from fairtrial.stats.metrics import Measure
from fairtrial.wording import capital

WORK_AXIS = "Work (connection traversals)"
WORK_EPOCHS_AXIS = "Epochs of work (gradients over all training rows)"


def error_axis(measure: Measure, which: str = "") -> str:
    """Such as "Test cross-entropy (nats)"."""
    loss = "cross-entropy" if measure == TEST_CROSS_ENTROPY else "squared error"
    return capital(f"{which} {loss} ({measure.unit})".strip())


def error_units(summary: pd.DataFrame) -> str:
    """What the errors of these rows are, to follow "Errors are"."""
    by_entropy = summary["measure"] == TEST_CROSS_ENTROPY.name
    squared, entropy = "squared error percentages", "cross-entropies in nats"
    if by_entropy.all():
        return entropy
    return f"{entropy} for classes, and {squared} for regression" if by_entropy.any() else squared


def counts_work(study: OptimiserStudy) -> bool:
    return study.budget.rule == "work"


def epoch_axis(study: OptimiserStudy) -> str:
    return WORK_EPOCHS_AXIS if counts_work(study) else "Epochs"
