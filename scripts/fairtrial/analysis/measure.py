"""What methods are judged by. A measure knows its direction, and whether its differences compare across datasets."""

from dataclasses import dataclass

from fairtrial.config.schema import Study


@dataclass(frozen=True)
class Measure:
    name: str  # in CSV files
    label: str  # in prose
    higher_is_better: bool
    relative: bool = False  # margins and differences across datasets are shares of the pair's mean

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


R2 = Measure("r2", "test R²", higher_is_better=True)
AUC = Measure("auc", "test AUC", higher_is_better=True)
TEST_ERROR = Measure("test_error", "test error", higher_is_better=False, relative=True)
WORK = Measure("work", "work", higher_is_better=False, relative=True)

MEASURES = {measure.name: measure for measure in (R2, AUC, TEST_ERROR, WORK)}
BY_TASK = {"regression": R2, "classification": AUC}


def margin_of(study: Study) -> float:
    """The largest difference that counts as none."""
    if study.margin is not None:
        return study.margin
    return 0.01 if study.kind == "models" else 0.05
