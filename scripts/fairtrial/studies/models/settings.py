"""A model study: its keys, its built-in methods, and the variants that it runs."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from fairtrial.config.base import Settings
from fairtrial.config.data_settings import StepSettings
from fairtrial.config.schema import DatasetEntry, Method, as_list
from fairtrial.config.study import Study, Variant
from fairtrial.errors import UserError
from fairtrial.studies.models import steps

if TYPE_CHECKING:
    from fairtrial.cache.run_file import Run
    from fairtrial.cache.store import StudyFiles
    from fairtrial.studies.models.results import ModelResults

_METHODS = "fairtrial.studies.models.methods"
MODELS = {
    name: {"regression": f"{_METHODS}.{stem}Regressor", "classification": f"{_METHODS}.{stem}Classifier"}
    for name, stem in {"linear": "linear:Linear", "xgboost": "boosting:Boosted", "mlp": "mlp:MLP"}.items()
}
_MULTIPLICATIONS_A_SECOND = 1e10
_BOOSTED_CELLS_A_SECOND = 3e8


def _as_words(switches: Any) -> Any:
    """YAML reads a bare `off` or `on` as a boolean."""
    return [("on" if switch else "off") if isinstance(switch, bool) else switch for switch in as_list(switches)]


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


class ModelStudy(Study):
    noun, trial_noun, variant_columns = "model", "split", ["task", "preprocessing"]
    built_ins, usual_baseline, untunable = MODELS, "linear", {"linear"}

    preprocessing: Annotated[list[Literal["off", "on"]], Field(min_length=1), BeforeValidator(_as_words)] = [
        "off",
        "on",
    ]
    """Run with preprocessing off, on or both."""
    coding: Literal["integer", "one-hot"] = "integer"
    """How methods see categories."""
    steps: StepSettings = StepSettings()
    """The preprocessing steps."""
    smoothing: SmoothingSettings = SmoothingSettings()
    """The choice of iteration."""

    @field_validator("preprocessing")
    @classmethod
    def _in_order(cls, variants: list[str]) -> list[str]:
        return sorted(set(variants))

    def refuse_misfits(self, where: str) -> None:
        for index, entry in enumerate(self.datasets):
            if "architectures" in entry.model_fields_set:
                raise UserError(f"{where}datasets[{index}].architectures: belongs to optimiser studies.")

    def variants(self, entry: DatasetEntry, method: Method) -> list[Variant]:
        train = partial(steps.fit_model, smoothing=self.smoothing, coding=method.coding or self.coding)
        return [
            Variant(
                {"preprocessing": switch},
                self.trials,
                partial(steps.prepare_rows, steps=self.steps if switch == "on" else None),
                train,
                self._seconds,
            )
            for switch in self.preprocessing
        ]

    @staticmethod
    def constructor_arguments(method_class: type, params: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if isinstance(method_class, type) and not (
            hasattr(method_class, "fit") or hasattr(method_class, "fit_history")
        ):
            raise UserError(f"{method_class.__name__} has no method `fit`, which a study of models needs.")
        return (), params

    @staticmethod
    def scores_of(run: "Run") -> dict[str, float]:
        from fairtrial.studies.models.scoring import figures_on_test

        return figures_on_test(run.arrays)

    def results(self, files: "StudyFiles") -> "ModelResults":
        from fairtrial.studies.models.results import ModelResults

        return ModelResults(self, files)

    def _seconds(self, rows: int, features: int, target: str, params: dict[str, Any]) -> float:
        def number(name: str, default: float) -> float:
            """Params are checked later, by the method itself."""
            value = params.get(name)
            return value if isinstance(value, int | float) and value > 0 else default

        training = rows * self.split.fractions[0]
        iterations = number("iterations", 1000) * (0.4 if self.smoothing.patience else 1)
        if target in MODELS["mlp"].values():
            width = number("min_width", 1)
            weights = max(
                training / number("opp", 5), 8 * features, width * (features + width * (number("layers", 2) - 1))
            )
            return iterations * training * (3.3 * weights + 500) / _MULTIPLICATIONS_A_SECOND
        if target in MODELS["xgboost"].values():
            depth = number("max_depth", 6)
            return (
                iterations * depth * (training + 20 * 2 ** min(depth, 12)) * (features + 10) / _BOOSTED_CELLS_A_SECOND
            )
        return training * features / (1e7 if target in MODELS["linear"].values() else 2e4)
