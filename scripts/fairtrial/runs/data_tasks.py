"""Plans one dataset's way from its source to the rows that methods see, and the part of a run's key that it adds."""

from dataclasses import dataclass
from typing import Any

from fairtrial.config.schema import Study
from fairtrial.data.sources.catalog import Origin
from fairtrial.files import value_digest
from fairtrial.runs.code import Code, package_code, split_target
from fairtrial.runs.estimates import Shape, shape_of
from fairtrial.runs.task import Layout, Plan, Rule, Task
from fairtrial.seeds import derive_seed


@dataclass(frozen=True)
class Lineage:
    """A file, and all that went into it."""

    path: str
    recipe: dict[str, Any]
    code: dict[str, str]  # digest by stage
    libraries: dict[str, str]


class DataPlanner:
    def __init__(self, plan: Plan, study_name: str, study: Study, name: str, origin: Origin, seed: int) -> None:
        self.plan, self.study_name, self.study, self.name, self.seed = plan, study_name, study, name, seed
        self.layout = Layout(plan.output)
        self.study_folder = str(self.layout.output / study_name)
        self.origin = origin
        self.splits: dict[int, Lineage] = {}
        self.prepared: dict[str, dict[int, Lineage]] = {}
        self.shape = Shape(0, 0)
        self.dataset = self._plan_dataset()
        self.shape = shape_of(origin, self.dataset.path)
        reading = plan.tasks[self.dataset.path]
        reading.seconds, reading.memory_mb = self.shape.preparing_seconds, self.shape.memory_mb

    def prepared_for(self, trial: int, preprocessing: str) -> Lineage:
        trials = self.prepared.setdefault(preprocessing, {})
        if trial not in trials:
            trials[trial] = self._plan_preprocessing(self._split(trial), preprocessing)
        return trials[trial]

    def _plan_dataset(self) -> Lineage:
        origin = self.origin
        downloads = []
        if origin.downloader and origin.file:
            download = Task(
                rule="download",
                output=origin.file,
                key=origin.sha256 or "",
                study=self.study_name,
                dataset=self.name,
                call="fairtrial.runs.jobs:download",
                arguments={"downloader": origin.downloader, "arguments": origin.downloader_arguments},
            )
            downloads.append(self.plan.add(download))
        return self._add(
            "dataset",
            Lineage("", {}, {}, {}),
            {"data": origin.identity},
            split_target(origin.reader)[0],
            "read_dataset",
            {"reader": origin.reader, "arguments": origin.reader_arguments},
            downloads,
            source=[origin.file, origin.sha256] if origin.sha256 else None,
        )

    def _split(self, trial: int) -> Lineage:
        if trial not in self.splits:
            split = {
                "settings": self.study.split.model_dump(),
                "seed": derive_seed(self.seed, self.name),
                "trial": trial,
            }
            arguments = {"dataset": self.dataset.path, **split}
            self.splits[trial] = self._add(
                "split",
                self.dataset,
                {"split": split},
                "fairtrial.data.splits",
                "split_dataset",
                arguments,
                [self.dataset.path],
            )
        return self.splits[trial]

    def _plan_preprocessing(self, split: Lineage, preprocessing: str) -> Lineage:
        files = {"dataset": self.dataset.path, "split": split.path}
        inputs = list(files.values())
        if self.study.kind == "optimisers":
            return self._add(
                "preprocess", split, {}, "fairtrial.data.trial_data", "prepare_for_optimisers", files, inputs
            )
        steps = {"steps": self.study.steps.model_dump() if preprocessing == "on" else None}
        return self._add(
            "preprocess", split, steps, "fairtrial.data.preprocess", "prepare_for_models", files | steps, inputs
        )

    def _add(
        self,
        rule: Rule,
        parent: Lineage,
        recipe: dict[str, Any],
        module: str,
        step: str,
        arguments: dict[str, Any],
        inputs: list[str],
        source: list[str | None] | None = None,
    ) -> Lineage:
        code: Code = self.plan.code.setdefault(module, package_code(module))
        parts = (parent.recipe | recipe, parent.code | {rule: code.digest}, parent.libraries | code.libraries)
        key = value_digest(parts)
        task = Task(
            rule=rule,
            output=self.layout.stored(rule, key),
            key=key,
            study=self.study_name,
            dataset=self.name,
            inputs=inputs,
            call="fairtrial.runs.jobs:store_data",
            arguments={"step": step, "arguments": arguments, "source": source},
            code=[module],
            seconds=self.shape.preparing_seconds,
            memory_mb=self.shape.memory_mb,
        )
        return Lineage(self.plan.add(task), *parts)
