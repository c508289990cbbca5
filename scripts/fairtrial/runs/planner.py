"""From a config to the plan of every file, with no data read and no method imported."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from fairtrial.config.load import Config
from fairtrial.config.schema import Study
from fairtrial.data.sources.catalog import NotInMirror, Origin, locate
from fairtrial.errors import UserError
from fairtrial.files import slug, value_digest
from fairtrial.home import PACKAGE
from fairtrial.runs.data_tasks import DataPlanner
from fairtrial.runs.libraries import version_of
from fairtrial.runs.run_tasks import find_contenders, plan_runs
from fairtrial.runs.selection import select_datasets
from fairtrial.runs.source import bytes_digest
from fairtrial.runs.task import Layout, Plan, Rule, Task

_PRESENTING_LIBRARIES = ("numpy", "pandas", "scipy", "matplotlib", "jinja2")
# A dataset's figures do not depend on these, and are slow to draw.
_VERDICT_SETTINGS = {"margin", "comparisons", "timeout", "datasets"}


@dataclass
class PlannedStudy:
    study: Study  # with the datasets that will run
    origins: dict[str, Origin]
    skipped: list[str]


def make_plan(config: Config) -> tuple[Plan, dict[str, PlannedStudy]]:
    plan = Plan(config.shared.output)
    layout = Layout(plan.output)
    for folder in [*layout.output.parents, layout.output, *(layout.output / name for name in config.studies)]:
        if folder.is_file():
            raise UserError(f"output: {folder} is a file, where a folder is needed.")
    config = select_datasets(config, layout.downloads)
    studies = {name: _locate_datasets(config, name, layout) for name in config.studies}
    for name, planned in studies.items():
        _plan_study(plan, name, planned, config.shared.seed)
    return plan, studies


def _locate_datasets(config: Config, name: str, layout: Layout) -> PlannedStudy:
    study = config.studies[name]
    origins, lacking = {}, {}
    for entry in study.datasets:
        try:
            origins[str(entry.name)] = locate(entry, config.shared, layout.downloads)
        except NotInMirror as error:
            lacking[str(entry.name)] = error
    if lacking and not (config.shared.skip_missing and origins):
        first, *others = lacking
        raise UserError(str(lacking[first]) + (f" It also lacks {', '.join(others)}." if others else ""))
    found = [entry for entry in study.datasets if entry.name in origins]
    return PlannedStudy(study.model_copy(update={"datasets": found}), origins, list(lacking))


def _plan_study(plan: Plan, name: str, planned: PlannedStudy, seed: int) -> None:
    study = planned.study
    contenders = find_contenders(plan, name, study)
    folder = Layout(plan.output).output / name
    common = {"name": name, "folder": str(folder), "seed": seed, "skipped": planned.skipped}
    settings = study.model_dump(mode="json", exclude={"retrain"})
    parts: dict[str, dict[str, Any]] = {}
    figures = []

    def publish(rule: Rule, output: str, datasets: list[str], keyed: Any, **more: Any) -> str:
        files = {dataset: parts[dataset] for dataset in datasets}
        runs = [run for part in files.values() for run in part["runs"]]
        data = [path for part in files.values() for path in _data_files(part)]
        dataset = datasets[0] if rule == "figures" else ""
        key = value_digest([keyed, {dataset: part["digest"] for dataset, part in files.items()}, _presenting_code()])
        task = Task(
            rule=rule,
            output=str(folder / output),
            key=key,
            study=name,
            dataset=dataset,
            inputs=[*runs, *data, *more.get("after", [])],
            call=f"fairtrial.report.jobs:make_{rule}",
            arguments={"results": common | {"study": settings, "datasets": files}, **more},
            seconds=10 + len(runs) / 50,
            memory_mb=max(plan.tasks[run].memory_mb for run in runs) + 500 + len(runs) // 5,
            stamp=str(folder / ".stamps" / f"{rule}{'-' if dataset else ''}{slug(dataset) if dataset else ''}.json"),
        )
        return plan.add(task)

    drawing = {key: value for key, value in settings.items() if key not in _VERDICT_SETTINGS}
    for entry in study.datasets:
        dataset = str(entry.name)
        origin = planned.origins[dataset]
        data = DataPlanner(plan, name, study, dataset, origin, seed)
        runs = plan_runs(data, entry, contenders)
        parts[dataset] = {
            "runs": runs,
            "digest": value_digest([plan.tasks[run].key for run in runs]),
            "dataset": data.dataset.path,
            "splits": [split.path for _, split in sorted(data.splits.items())],
            "prepared": {
                variant: [prepared.path for _, prepared in sorted(trials.items())]
                for variant, trials in data.prepared.items()
            },
            "identity": origin.sha256 or ", ".join(f"{key} {value}" for key, value in origin.identity.items()),
        }
        figures.append(publish("figures", f"figures/{slug(dataset)}.json", [dataset], drawing))
    keyed = [settings, seed, planned.skipped]
    tables = publish("tables", "runs.csv", list(parts), keyed)
    after = [tables, *figures]
    publish("report", "report.html", list(parts), keyed, after=after, stamps=[plan.tasks[path].stamp for path in after])


def _data_files(part: dict[str, Any]) -> list[str]:
    return [part["dataset"], *part["splits"], *(path for paths in part["prepared"].values() for path in paths)]


@cache
def _presenting_code() -> str:
    """Tables and figures are cheap, so any change to the package, its templates included, makes them again."""
    files = sorted(
        path for path in PACKAGE.rglob("*.*") if not {"__pycache__", "bundled"} & set(path.relative_to(PACKAGE).parts)
    )
    contents = [bytes_digest(path.read_bytes()) for path in files if path.is_file()]
    return value_digest([contents, [version_of(library) for library in _PRESENTING_LIBRARIES]])
