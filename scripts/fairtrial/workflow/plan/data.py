"""Plans one dataset's way from its source to the rows that methods see, and the part of a run's key that it adds."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from fairtrial.config.schema import DatasetEntry, seconds_in
from fairtrial.config.study import Variant, settings_of
from fairtrial.errors import UserError
from fairtrial.files import slug, value_digest
from fairtrial.processes import Worker
from fairtrial.seeds import derive_seed
from fairtrial.store.archive import sound_seal
from fairtrial.store.code import Code, step_code
from fairtrial.store.layout import DatasetFiles, Layout, StudyFiles
from fairtrial.tables import steps
from fairtrial.tables.sources.catalog import Origin
from fairtrial.workflow.plan.estimates import shape_of
from fairtrial.workflow.plan.tasks import DownloadTask, Plan, PrepareTask, ReadTask, SplitTask

if TYPE_CHECKING:
    from fairtrial.tables.stored import Stored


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

    def __init__(self, plan: Plan, files: StudyFiles, entry: DatasetEntry, origin: Origin) -> None:
        name = str(entry.name)
        self.plan, self.study_files, self.entry, self.name = plan, files, entry, name
        self.layout = Layout(plan.output)
        self._folder = f"{files.folder}/data/{slug(name)}"
        self._lineage = Lineage({}, {}, {}).then("dataset", {"data": origin.identity}, step_code(origin.read.func))
        self.shape = shape_of(origin, self.layout.stored("dataset", self._lineage.key))
        self._splits: dict[int, tuple[SplitTask, Lineage]] = {}
        self._prepared: dict[tuple[str, int], tuple[PrepareTask, Lineage]] = {}
        common = self._common("dataset", "table", self._lineage, origin.read)
        self.table = plan.add(ReadTask(origin=origin, inputs={"download": self._download(origin)}, **common))
        identity = ", ".join(origin.digests.values()) or ", ".join(
            f"{key} {value}" for key, value in origin.identity.items()
        )
        self.files = files.datasets[name] = DatasetFiles(self.table.output, identity)
        self._folds = _count_folds(self.table) if entry.fold else None

    def prepared(self, variant: Variant) -> list[tuple[PrepareTask, Lineage]]:
        """By trial. Variants and methods whose rows are prepared alike share these tasks."""
        settings, trials = settings_of(variant.prepare), self._folds or variant.trials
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
            study, gap = self.study_files.study, self.entry.gap
            step = partial(steps.split_dataset, settings=study.split, seed=seed, trial=trial)
            if self.entry.time:  # Only here does the number of trials change the earlier ones.
                step = partial(step, windows=study.trials, gap=seconds_in(gap) if isinstance(gap, str) else gap or 0)
                step = partial(step, gap_in_seconds=isinstance(gap, str)) if gap else step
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


def _count_folds(table: ReadTask) -> int:
    """The one thing that planning must read a file for, and only until its table is stored."""
    if seal := sound_seal(table.stored, table.key) or sound_seal(table.output, table.key):
        return seal["folds"]
    try:
        with Worker() as worker:
            return worker.call(partial(_folds_in, table.origin))
    except UserError:
        return 1  # Its job names the fault.


def _folds_in(origin: Origin) -> int:
    return len(origin.read().fold_names)
