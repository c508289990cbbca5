"""Plans one dataset's way from its source to the rows that methods see, and the part of a run's key that it adds."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from fairtrial.cache.code import Code, step_code
from fairtrial.cache.store import DatasetFiles, Layout, StudyFiles
from fairtrial.config.study import Variant, settings_of
from fairtrial.data import steps
from fairtrial.data.sources.catalog import Origin
from fairtrial.files import slug, value_digest
from fairtrial.plan.estimates import shape_of
from fairtrial.plan.tasks import DownloadTask, Plan, PrepareTask, ReadTask, SplitTask
from fairtrial.seeds import derive_seed

if TYPE_CHECKING:
    from fairtrial.data.stored import Stored


@dataclass(frozen=True)
class Lineage:
    """All that went into a file."""

    recipe: dict[str, Any]
    code: dict[str, str]  # digest by stage
    libraries: dict[str, str]

    def then(self, stage: str, recipe: dict[str, Any], code: Code) -> Self:
        return type(self)(self.recipe | recipe, self.code | {stage: code.digest}, self.libraries | code.libraries)

    @property
    def key(self) -> str:
        return value_digest([self.recipe, self.code, self.libraries])


class DataPlanner:
    """Adds the dataset's tasks to the plan, and their files to its study's, as runs ask for them."""

    def __init__(self, plan: Plan, files: StudyFiles, name: str, origin: Origin) -> None:
        self.plan, self.study_files, self.name = plan, files, name
        self.layout = Layout(plan.output)
        self._folder = f"{files.folder}/data/{slug(name)}"
        self._lineage = Lineage({}, {}, {}).then("dataset", {"data": origin.identity}, step_code(origin.read.func))
        self.shape = shape_of(origin, self.layout.stored("dataset", self._lineage.key))
        self._splits: dict[int, tuple[SplitTask, Lineage]] = {}
        self._prepared: dict[tuple[str, int], tuple[PrepareTask, Lineage]] = {}
        common = self._common("dataset", "table", self._lineage, origin.read)
        self.table = plan.add(ReadTask(origin=origin, inputs={"download": self._download(origin)}, **common))
        identity = origin.sha256 or ", ".join(f"{key} {value}" for key, value in origin.identity.items())
        self.files = files.datasets[name] = DatasetFiles(self.table.output, identity)

    def prepared(self, variant: Variant, trials: int) -> list[tuple[PrepareTask, Lineage]]:
        """By trial. Variants and methods whose rows are prepared alike share these tasks."""
        settings = settings_of(variant.prepare)
        alike = value_digest([variant.prepare.func.__name__, settings])
        for trial in range(trials):
            if (alike, trial) not in self._prepared:
                self._prepared[alike, trial] = self._prepare(variant.prepare, settings, trial)
        return [self._prepared[alike, trial] for trial in range(trials)]

    def _download(self, origin: Origin) -> list[str]:
        if not (origin.download and origin.file):
            return []
        task = DownloadTask(
            output=f"{self._folder}/download.txt",
            stored=origin.file,
            key=origin.sha256 or "",
            study=self.study_files.name,
            dataset=self.name,
            download=origin.download,
        )
        return [self.plan.add(task).output]

    def _split(self, trial: int) -> tuple[SplitTask, Lineage]:
        if trial not in self._splits:
            seed = derive_seed(self.study_files.seed, self.name)
            step = partial(steps.split_dataset, settings=self.study_files.study.split, seed=seed, trial=trial)
            lineage = self._lineage.then("split", {"split": settings_of(step)}, step_code(step.func))
            common = self._common("split", f"splits/{trial}", lineage, step)
            task = SplitTask(table=self.table.stored, split=step, inputs={"table": [self.table.output]}, **common)
            self._splits[trial] = self.plan.add(task), lineage
            self.files.splits.append(task.output)
        return self._splits[trial]

    def _prepare(self, step: "partial[Stored]", settings: dict[str, Any], trial: int) -> tuple[PrepareTask, Lineage]:
        split, lineage = self._split(trial)
        lineage = lineage.then("preprocess", settings, step_code(step.func))
        inputs = {"table": [self.table.output], "split": [split.output]}
        common = self._common("preprocess", f"prepared/{trial}", lineage, step)
        task = PrepareTask(table=self.table.stored, split=split.stored, prepare=step, inputs=inputs, **common)
        return self.plan.add(task), lineage

    def _common(self, shelf: str, name: str, lineage: Lineage, step: "partial[Any]") -> dict[str, Any]:
        key = lineage.key
        return {
            "output": f"{self._folder}/{name}-{key}.npz",
            "stored": self.layout.stored(shelf, key),
            "key": key,
            "study": self.study_files.name,
            "dataset": self.name,
            "code": (step_code(step.func),),
            "seconds": self.shape.preparing_seconds,
            "memory_mb": self.shape.memory_mb,
        }
