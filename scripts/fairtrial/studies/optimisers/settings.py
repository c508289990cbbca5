"""An optimiser study: its keys, whose defaults are the published protocol's, and the variants that it runs."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from fairtrial.config.base import Settings
from fairtrial.config.schema import DatasetEntry, Method, UseByTask
from fairtrial.config.study import Functions, Study, Variant
from fairtrial.errors import UserError
from fairtrial.studies.optimisers import steps

if TYPE_CHECKING:
    from fairtrial.cache.store import StudyFiles
    from fairtrial.studies.optimisers.results import OptimiserResults

OPTIMISERS = {
    name: f"fairtrial.studies.optimisers.methods.{place}"
    for name, place in {
        "backprop": "gradient_descent:Backprop",
        "momentum": "gradient_descent:Momentum",
        "rprop-plus": "rprop:RpropPlus",
        "rprop-minus": "rprop:RpropMinus",
        "irprop-plus": "rprop:IRpropPlus",
        "irprop-minus": "rprop:IRpropMinus",
        "quickprop": "quickprop:QuickProp",
        "adagrad": "adagrad:AdaGrad",
        "adam": "adam:Adam",
        "adamw": "adam:AdamW",
        "muon": "muon:Muon",
        "lbfgs": "lbfgs:LBFGS",
        "levenberg-marquardt": "levenberg_marquardt:LevenbergMarquardt",
        "ga1": "genetic:GA1",
        "ga2": "genetic:GA2",
        "ga3": "genetic:GA3",
        "pso": "pso:PSO",
        "cma-es": "cma_es:CMAES",
    }.items()
}
_COMPILED = {target for name, target in OPTIMISERS.items() if name not in ("levenberg-marquardt", "cma-es")}
_MULTIPLICATIONS_A_SECOND = 3e10
_PYTHON_STEP_SECONDS = 2e-4

Epochs = Annotated[int, Field(ge=1, le=1_000_000)]


class NetworkSettings(Settings):
    hidden: Literal["logistic", "elliott", "relu", "tanh"] = "logistic"
    """The hidden units: 1/(1 + exp(−x)), Elliott's x/(1 + |x|), max(x, 0) or tanh(x)."""
    output: Literal["logistic", "elliott", "linear"] = "logistic"
    """The output units."""
    loss: Literal["squared-error", "cross-entropy"] = "squared-error"
    """What is minimised and reported. `cross-entropy` overrides `output` with softmax. Regression datasets keep
    squared error and `output`."""
    initial_range: PositiveFloat | Literal["fan-in"] | None = None
    """Weights and biases start uniform in plus or minus this. By default 1/√(number of network inputs). `fan-in` is
    1/√(the layer's own inputs), as in PyTorch."""

    def loss_of(self, task: str) -> str:
        return self.loss if task == "classification" else "squared-error"


class BatchSettings(Settings):
    size: PositiveInt | Literal["full"] = 30
    """The most training rows in a batch, or `full`. A method's param `batch_size` overrides this and `min_batches`."""
    min_batches: PositiveInt = 10
    """A batch has at most ⌈rows / min_batches⌉ rows, unless `size` is `full`."""
    reshuffle: bool = False
    """Deal the training rows into batches anew in each epoch, in the same way for all methods of a trial."""


class StoppingSettings(Settings):
    rule: Literal["pq", "gl"] = "pq"
    """`pq` fires when GL > alpha · P, `gl` when GL > alpha. GL is the generalisation loss, P the training progress."""
    alpha: NonNegativeFloat = 0.5
    """The rule's threshold."""
    strip: PositiveFloat = 5
    """The epochs over which P is taken."""
    min_progress: PositiveFloat | None = None
    """The rule also fires when P falls below this. By default it does not."""
    interval: Annotated[float, Field(ge=0.001)] | None = None
    """Epochs between measurements of the training error. By default it is measured after every step."""
    look_every: PositiveInt = 1
    """Every so many measurements, all three errors are looked at and the rule is tested."""
    ends_run: bool = False
    """End a run when the rule fires. Otherwise that is only recorded, and the run uses its whole budget."""


class BudgetSettings(Settings):
    rule: Literal["pilot", "epochs", "work"] = "pilot"
    """`pilot`: trial 0 sets a cap on epochs. `epochs`: the cap is `max_epochs`. `work`: so it is, but an epoch, here
    and in `stopping` and the results, is the work of one gradient over all training rows."""
    max_epochs: Epochs = 200
    """The most epochs of any run."""
    min_epochs: Epochs = 10
    """The lowest cap that a pilot can set. `max_epochs` wins where it is lower still."""
    pilot_factor: PositiveFloat = 5 / 3
    """A pilot sets the cap to this times the epoch at which its rule fired, rounded up."""


class TrialSettings(Settings):
    """All four together, as a trial receives them."""

    network: NetworkSettings = NetworkSettings()
    """The units and the initial weights."""
    batch: BatchSettings = BatchSettings()
    """The rows of one step."""
    stopping: StoppingSettings = StoppingSettings()
    """When errors are looked at, and the early-stopping rule."""
    budget: BudgetSettings = BudgetSettings()
    """How long a run may go on."""

    @model_validator(mode="after")
    def _looks_fit_together(self) -> Self:
        stopping = self.stopping
        if stopping.interval is None:
            if self.budget.rule == "work":
                raise ValueError("a budget of work needs stopping.interval, the epochs of work between looks; try 5")
        elif stopping.strip <= stopping.interval and (stopping.rule == "pq" or stopping.min_progress is not None):
            raise ValueError("stopping.strip must be longer than stopping.interval, or progress is always 0")
        return self


class OptimiserStudy(Study, TrialSettings):
    noun, trial_noun, variant_columns = "optimiser", "trial", ["architecture"]
    built_ins, usual_baseline = {name: {"any": target} for name, target in OPTIMISERS.items()}, "backprop"
    defaults = {"split": {"fractions": [0.5, 0.25, 0.25], "stratify": False, "file_counts": True, "max_rows": None}}

    def refuse_misfits(self, where: str) -> None:
        for name, method in self.methods.items():
            if method.coding or method.drop or method.input != "array" or isinstance(method.use, UseByTask):
                raise UserError(
                    f"{where}methods.{name}: `coding`, `input`, `drop` and a `use` by task belong to model studies."
                )
        for index, entry in enumerate(self.datasets):
            if entry.weight or entry.positive is not None:
                raise UserError(f"{where}datasets[{index}]: `weight` and `positive` belong to model studies.")

    def variants(self, entry: DatasetEntry, method: Method) -> list[Variant]:
        settings = TrialSettings(network=self.network, batch=self.batch, stopping=self.stopping, budget=self.budget)
        variants = []
        for each in entry.architectures:
            network: dict[str, Any] = {"settings": settings, "hidden": each.hidden, "output": each.output}
            variants.append(
                Variant(
                    {"architecture": each.label},
                    each.trials or self.trials,
                    partial(steps.encode_rows),
                    partial(steps.run_optimiser, **network),
                    partial(self._seconds, each.hidden),
                    partial(steps.run_pilot, **network) if self.budget.rule == "pilot" else None,
                    self.budget.max_epochs,
                )
            )
        return variants

    def refuse_method(self, method: Method, loaded: Any, params: dict[str, Any], built_in: bool) -> None:
        import numpy as np

        from fairtrial.studies.optimisers.pytorch import is_torch_optimiser
        from fairtrial.studies.training import refuse_params

        if not callable(loaded) or (isinstance(loaded, type) and not hasattr(loaded, "step")):
            raise UserError("it is no class with a method `step`, which a study of optimisers needs.")
        size = params.get("batch_size")
        if size not in (None, "full") and (type(size) is not int or size < 1):
            raise UserError(f"batch_size should be a whole number from 1, or `full` (got {size!r}).")
        own = {name: value for name, value in params.items() if name != "batch_size"}
        leading = (None,) if is_torch_optimiser(loaded) else (np.zeros(4, np.float32), np.random.default_rng(0))
        refuse_params(loaded, leading, own, built_in)

    def results(self, files: "StudyFiles", functions: Functions) -> "OptimiserResults":
        from fairtrial.studies.optimisers.results import OptimiserResults

        return OptimiserResults(self, files)

    def _seconds(self, hidden: list[int], rows: int, features: int, target: str, _: dict[str, Any]) -> float:
        weights = sum((inputs + 1) * units for inputs, units in pairwise([features, *hidden, 2]))
        size = self.batch.size
        batches = 1 if size == "full" else max(self.batch.min_batches, rows * self.split.fractions[0] / size)
        ends_early = self.stopping.ends_run or self.budget.rule == "pilot"
        epochs = min(self.budget.max_epochs, 1000) / 2 if ends_early else self.budget.max_epochs
        looks = (1 / self.stopping.interval if self.stopping.interval else batches) / self.stopping.look_every
        passes = 2 if self.budget.rule == "work" else 10  # over all rows; a population takes more for an epoch of steps
        python = 0 if target in _COMPILED else batches * _PYTHON_STEP_SECONDS
        return epochs * ((looks + passes) * rows * (weights + 100) / _MULTIPLICATIONS_A_SECOND + python)
