"""Plans a dataset's runs. A run's recipe is all that can change its result, and its key is the recipe's digest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from fairtrial.config.schema import Method
from fairtrial.config.study import Study, Variant, settings_of
from fairtrial.errors import UserError
from fairtrial.files import slug, value_digest
from fairtrial.seeds import derive_seed
from fairtrial.store.code import Code, is_built_in, methods_code, portable_target, step_code
from fairtrial.workflow.plan.data import DataPlanner, Lineage
from fairtrial.workflow.plan.estimates import OVERHEAD_SECONDS
from fairtrial.workflow.plan.tasks import PilotTask, PrepareTask, RunTask

if TYPE_CHECKING:
    from fairtrial.training import Training


@dataclass(frozen=True)
class Contender:
    """A method, with its class found and its code digested."""

    name: str
    method: Method
    use: Mapping[str, str]  # the class by task; "any" serves both
    code: Code

    @cached_property
    def classes(self) -> dict[str, str]:
        return {task: portable_target(target) for task, target in self.use.items()}

    @cached_property
    def plug_in(self) -> str:
        return "" if all(map(is_built_in, self.use.values())) else value_digest([self.code.files, self.code.libraries])


def find_contenders(study_name: str, study: Study) -> Iterator[Contender]:
    for name, method in study.trained.items():
        named = method.use or name
        use = (
            study.built_ins.get(named, {"any": named})
            if isinstance(named, str)
            else named.model_dump(exclude_none=True)
        )
        try:
            if not use:
                raise UserError("`use` names no class.")
            code = methods_code(use.values(), method.depends)
        except UserError as error:
            raise UserError(f"studies.{study_name}.methods.{name}: {error}") from None
        yield Contender(name, method, use, code)


def plan_runs(data: DataPlanner, contender: Contender) -> None:
    for variant in data.study_files.study.variants(data.entry, contender.method):
        prepared = data.prepared(variant)
        if variant.is_usual:
            (label,) = variant.labels.values()
            data.files.prepared[label] = [task.output for task, _ in prepared]
        for setting, params in sorted(data.study_files.study.settings(contender.name).items()):
            cell, pilot = _Cell(data, contender, variant, setting, params), None
            if variant.pilot:
                common = cell.common("pilots", "budget", variant.pilot, 0, *prepared[0])
                pilot = data.plan.add(PilotTask(highest_cap=variant.highest_cap, **common))
            for trial, (rows, lineage) in enumerate(prepared):
                run = RunTask(pilot=pilot, **cell.common("runs", "run", variant.train, trial, rows, lineage))
                run.inputs["budget"] = [pilot.output] if pilot else []
                data.files.runs.append(data.plan.add(run).output)


@dataclass(frozen=True)
class _Cell:
    """One setting of one method on one variant of a dataset."""

    data: DataPlanner
    contender: Contender
    variant: Variant
    setting: str
    params: dict[str, Any]

    def common(
        self, folder: str, shelf: str, step: "partial[Training]", trial: int, prepared: PrepareTask, lineage: Lineage
    ) -> dict[str, Any]:
        """The fields that a pilot and a run both have."""
        data, contender, files, labels = self.data, self.contender, self.data.study_files, self.variant.labels
        protocol = step_code(step.func)
        lineage = lineage.then("protocol", {}, protocol).then("method", {}, contender.code)
        recipe = lineage.recipe | {
            "labels": {
                "dataset": data.name,
                **labels,
                "method": contender.name,
                "setting": self.setting,
                "trial": trial,
            },
            "kind": files.study.kind,
            "step": step.func.__name__,
            "protocol": settings_of(step),
            "use": contender.classes,
            "params": self.params,
            "seed": derive_seed(files.seed, data.name, trial),
            "code": lineage.code,
            "libraries": lineage.libraries,
        }
        if contender.method.threads > 1:  # Sums may come out in another order.
            recipe["threads"] = contender.method.threads
        key = value_digest(recipe)
        return {
            "output": f"{files.folder}/{folder}/{self._place}/{trial}-{key}.npz",
            "stored": data.layout.stored(shelf, key),
            "key": key,
            "study": files.name,
            "dataset": data.name,
            "inputs": {"table": [data.table.output], "prepared": [prepared.output]},
            "code": (protocol, contender.code),
            "seconds": self._seconds,
            "memory_mb": data.shape.memory_mb,
            "threads": contender.method.threads,
            "resources": contender.method.resources,
            "plug_in": contender.plug_in,
            "timeout": files.study.timeout,
            "recipe": recipe,
            "table": data.table.stored,
            "prepared": prepared.stored,
            "train": step,
            "use": contender.use,
            "depends": contender.method.depends,
        }

    @cached_property
    def _place(self) -> str:
        return "/".join(map(slug, [self.data.name, *self.variant.labels.values(), self.contender.name]))

    @cached_property
    def _seconds(self) -> float:
        shape, target = self.data.shape, next(iter(self.contender.use.values()))
        rows = shape.rows_used(self.data.study_files.study)
        return OVERHEAD_SECONDS + self.variant.seconds(rows, shape.features, target, self.params)
