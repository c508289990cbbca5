"""What methods are judged by. A measure knows its direction, and whether its differences compare across datasets."""

from dataclasses import dataclass

from fairtrial.wording import number


@dataclass(frozen=True)
class Measure:
    name: str  # in CSV files
    label: str  # in prose
    higher_is_better: bool
    relative: bool = False  # margins and differences across datasets are shares of the pair's mean
    margin: float = 0.0  # the largest difference that counts as none, unless the study says otherwise
    unit: str = ""

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def short(self) -> str:
        return self.label.removeprefix("test ")

    @property
    def axis(self) -> str:
        return self.label[0].upper() + self.label[1:] + f" ({self.unit})" * bool(self.unit)

    def text(self, value: float, signed: bool = False) -> str:
        """R² and AUC to three decimals; errors and work, which have any size, to three digits."""
        if self.relative or not abs(value) < 100:
            return number(value, signed=signed)
        return f"{value:{'+' * signed}z.3f}".replace("+0.000", "0.000").replace("-", "−")
