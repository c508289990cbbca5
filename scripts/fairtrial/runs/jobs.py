"""Inside a worker: the jobs that fetch and prepare data."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fairtrial.data.dataset import Dataset
from fairtrial.errors import UserError
from fairtrial.files import file_digest
from fairtrial.runs import steps
from fairtrial.runs.survey import sound_seal
from fairtrial.runs.worker import Job


def download(_: Job, downloader: str, arguments: dict[str, Any]) -> None:
    resolve_name(downloader)(**arguments)


def store_data(job: Job, step: str, arguments: dict[str, Any], source: list[str] | None) -> None:
    _store(job, _compute(job, step, arguments), source)


def _store(job: Job, data: Any, source: list[str] | None) -> None:
    job.verify_code()
    if source and file_digest(Path(source[0])) != source[1]:
        raise UserError(f"{source[0]} changed after this job was planned. Run the same command again.")
    data.save(Path(job.task.output), key=job.task.key, **(_facts(data) if job.task.rule == "dataset" else {}))


def try_dataset(job: Job, splits: list[dict[str, Any]], keep: bool) -> dict[str, Any]:
    """Read and split a user's file, so that a bad one is refused before any job starts."""
    from fairtrial.config.fit_settings import SplitSettings
    from fairtrial.data.splits import make_split

    path, arguments = Path(job.task.output), job.task.arguments
    stored = sound_seal(job.task, job.task.output)
    dataset = Dataset.load(path) if stored else _compute(job, arguments["step"], arguments["arguments"])
    for split in splits:
        try:
            make_split(dataset, SplitSettings(**split["settings"]), split["seed"], split["trial"])
        except UserError as error:
            raise UserError(f"Dataset '{job.task.dataset}': {error}") from None
    if keep and not stored:
        _store(job, dataset, arguments["source"])
    return _facts(dataset) | {"target": dataset.target_name, "notes": dataset.notes}


def _compute(job: Job, step: str, arguments: dict[str, Any]) -> Any:
    try:
        return getattr(steps, step)(**arguments)
    except UserError as error:
        raise UserError(f"Dataset '{job.task.dataset}': {error}") from None


def _facts(dataset: Any) -> dict[str, Any]:
    return {"rows": dataset.rows, "features": len(dataset.feature_names), "task": dataset.task}
