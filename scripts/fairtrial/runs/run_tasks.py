"""Plans a dataset's runs. A run's recipe is all that can change its result, and its key is the recipe's digest."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fairtrial.config import builtins
from fairtrial.config.schema import DatasetEntry, Method, ModelStudy, OptimiserStudy, Study
from fairtrial.config.trial_settings import TrialSettings
from fairtrial.errors import UserError
from fairtrial.files import slug, value_digest
from fairtrial.runs.code import Code, method_code, package_code, portable_target
from fairtrial.runs.data_tasks import DataPlanner, Lineage
from fairtrial.runs.estimates import fit_seconds, trial_seconds
from fairtrial.runs.task import Plan, Rule, Task
from fairtrial.seeds import derive_seed

_PROTOCOLS = {
    "models": ("fairtrial.protocols.fit",),
    "optimisers": ("fairtrial.protocols.trial", "fairtrial.protocols.budget"),
}


@dataclass(frozen=True)
class Contender:
    """A method, with its class found and its code digested."""

    name: str
    method: Method
    use: dict[str, str]  # the class by task; "any" serves both
    code: Code
    code_name: str

    @cached_property
    def classes(self) -> dict[str, str]:
        return {task: portable_target(target) for task, target in self.use.items()}

    @cached_property
    def plug_in(self) -> str:
        built_in = all(target.startswith("fairtrial.") for target in self.use.values())
        return "" if built_in else value_digest([self.code.files, self.code.libraries])


def find_contenders(plan: Plan, study_name: str, study: Study) -> list[Contender]:
    plan.code[study.kind] = package_code(*_PROTOCOLS[study.kind])
    contenders = []
    for name, method in study.methods.items():
        use = _classes_by_task(study, method.use or name)
        try:
            if not use:
                raise UserError("`use` names no class.")
            parts = [method_code(target, method.depends) for target in use.values()]
        except UserError as error:
            raise UserError(f"studies.{study_name}.methods.{name}: {error}") from None
        code = Code(
            {path: digest for part in parts for path, digest in part.files.items()},
            {library: version for part in parts for library, version in part.libraries.items()},
            [root for part in parts for root in part.roots],
        )
        code_name = f"{study_name}/{name}"
        plan.code[code_name] = code
        contenders.append(Contender(name, method, use, code, code_name))
    return contenders


def _classes_by_task(study: Study, use: Any) -> dict[str, str]:
    if not isinstance(use, str):
        return use.model_dump(exclude_none=True)
    if study.kind == "models":
        return builtins.MODELS.get(use, {"any": use})
    return {"any": builtins.OPTIMISERS.get(use, use)}


def plan_runs(data: DataPlanner, entry: DatasetEntry, contenders: list[Contender]) -> list[str]:
    study = data.study
    return [
        data.plan.add(task)
        for contender in contenders
        for setting, params in sorted(contender.method.settings().items())
        for task in (
            _fits(_Cell(data, contender, setting, params), study)
            if study.kind == "models"
            else _trials(_Cell(data, contender, setting, params), study, entry)
        )
    ]


@dataclass(frozen=True)
class _Cell:
    """One setting of one method on one dataset."""

    data: DataPlanner
    contender: Contender
    setting: str
    params: dict[str, Any]

    def task(
        self,
        step: str,
        variant: dict[str, str],
        trial: int,
        protocol: dict[str, Any],
        prepared: Lineage,
        seconds: float,
    ) -> Task:
        data, contender = self.data, self.contender
        protocol_code = data.plan.code[data.study.kind]
        recipe = prepared.recipe | {
            "labels": {
                "dataset": data.name,
                **variant,
                "method": contender.name,
                "setting": self.setting,
                "trial": trial,
            },
            "step": step,
            "protocol": protocol,
            "use": contender.classes,
            "params": self.params,
            "seed": derive_seed(data.seed, data.name, trial),
            "code": prepared.code | {"protocol": protocol_code.digest, "method": contender.code.digest},
            "libraries": prepared.libraries | protocol_code.libraries | contender.code.libraries,
        }
        key = value_digest(recipe)
        rule: Rule = "budget" if step == "run_pilot" else "run"
        folder = f"{data.study_folder}/runs/{slug(data.name)}/{slug(*variant.values())}/{slug(contender.name)}"
        return Task(
            rule=rule,
            output=f"{folder}/{trial}-{key}.npz" if rule == "run" else data.layout.stored("budget", key),
            key=key,
            study=data.study_name,
            dataset=data.name,
            inputs=[prepared.path],
            call="fairtrial.runs.training:train",
            arguments={"recipe": recipe, "use": contender.use, "depends": contender.method.depends},
            code=[data.study.kind, contender.code_name],
            seconds=seconds,
            memory_mb=data.shape.memory_mb,
            plug_in=contender.plug_in,
            timeout=data.study.timeout,
            stored=data.layout.stored("run", key),
        )


def _fits(cell: _Cell, study: ModelStudy) -> Iterator[Task]:
    protocol = {"smoothing": study.smoothing.model_dump(), "coding": cell.contender.method.coding or study.coding}
    seconds = fit_seconds(cell.data.shape, study, next(iter(cell.contender.use.values())), cell.params)
    for preprocessing in study.preprocessing:
        for trial in range(study.trials):
            prepared = cell.data.prepared_for(trial, preprocessing)
            yield cell.task("fit_model", {"preprocessing": preprocessing}, trial, protocol, prepared, seconds)


def _trials(cell: _Cell, study: OptimiserStudy, entry: DatasetEntry) -> Iterator[Task]:
    settings = study.model_dump(include=set(TrialSettings.model_fields))
    for architecture in entry.architectures:
        variant = {"architecture": architecture.label}
        protocol = {"settings": settings, "hidden": architecture.hidden, "output": architecture.output}
        seconds = trial_seconds(cell.data.shape, study, architecture.hidden, cell.contender.use["any"])
        budget = None
        if study.budget.rule == "pilot":
            pilot = cell.task("run_pilot", variant, 0, protocol, cell.data.prepared_for(0, "on"), seconds)
            budget = cell.data.plan.add(pilot)
        for trial in range(architecture.trials or study.trials):
            task = cell.task("run_optimiser", variant, trial, protocol, cell.data.prepared_for(trial, "on"), seconds)
            if budget:
                task.budget = budget
                task.inputs.append(budget)
            yield task
