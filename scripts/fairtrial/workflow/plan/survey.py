"""Which files of a plan are sound and current, and which are due. It reads, and writes nothing.

All staleness is decided here, from content. Time stamps and Snakemake's records can at most cause a link to be renewed.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from fairtrial.files import are_one_file
from fairtrial.store.archive import Seal, sound_seal
from fairtrial.workflow.plan.estimates import OVERHEAD_SECONDS
from fairtrial.workflow.plan.tasks import DownloadTask, Plan, PublishTask, RunTask, Task, TrainingTask

NOT_TRAINED = "not in the cache"
FAILURES = ("failed", "timeout")


@dataclass
class Survey:
    """Each of the first three is part of the one before. All name tasks by their outputs."""

    due: set[str] = field(default_factory=set)  # whose job must run, whether or not the output exists
    to_make: set[str] = field(default_factory=set)  # whose step may have to; the others are linked from the store
    to_train: dict[str, str] = field(default_factory=dict)  # runs and pilots, each with its reason
    seals: dict[str, Seal | None] = field(default_factory=dict)  # of runs and pilots, wherever they were found

    def seconds(self, task: Task) -> float:
        """An estimate for a job that is due."""
        works = task.output in (self.to_train if isinstance(task, TrainingTask) else self.to_make)
        return OVERHEAD_SECONDS + task.seconds * works


def survey(plan: Plan, targets: Collection[str] = (), forced: Collection[str] = ()) -> Survey:
    """`targets` are wanted for their own sake, beside the runs and reports. `forced` are to be made again."""
    found = Survey()
    for task in plan.of(TrainingTask):
        _survey_training(task, found, "forced" if task.output in forced else plan.studies[task.study].study.retrain)
    for published in plan.of(PublishTask):
        _survey_published(published, found, published.output in forced)
    needed = {*targets, *forced}
    for any_task in reversed(plan.tasks.values()):
        # Data files are large, so only those that a due job reads are checked.
        if any_task.output in needed and not isinstance(any_task, TrainingTask | PublishTask):
            _survey_data(any_task, found, any_task.output in forced)
        if any_task.output in found.due or any_task.output in targets:
            needed.update(any_task.upstream)
    found.to_make |= set(found.to_train)
    _calibrate(plan, found)
    return found


def _survey_training(task: TrainingTask, found: Survey, retrain: str | None) -> None:
    linked = sound_seal(task.output, task.key)
    # They differ if another machine's store was copied over this one. Jobs link from the store, so that decides.
    stored = linked if are_one_file(task.output, task.stored) else sound_seal(task.stored, task.key)
    seal = found.seals[task.output] = stored or linked
    # A pilot that is run anew may find another cap, if a crash or a time limit had cut it short.
    uncertain = task.pilot is not None and task.pilot.output in found.to_train
    budget = found.seals[task.pilot.output] if task.pilot and not uncertain else None
    if seal is None:
        damaged = Path(task.output).exists() or Path(task.stored).exists()
        why: str | None = "the file is damaged" if damaged else NOT_TRAINED
    elif retrain in ("all", "forced") or (retrain == "failed" and seal["status"] in FAILURES):
        why = f"retrain={retrain}"
        task.replaces = seal["checksum"]
    else:
        why = task.why_outdated(seal, budget["epoch_cap"] if budget else None)
    if why:
        found.to_train[task.output] = why
    if uncertain:
        found.to_make.add(task.output)
    if why or uncertain or linked != seal:
        found.due.add(task.output)


def _survey_published(task: PublishTask, found: Survey, forced: bool) -> None:
    source = task.source(found.seals)
    outdated = forced or any(path in found.to_train or path in found.to_make for path in task.inputs["runs"])
    task.replaces = task.stamp.read().get("id") if forced else None
    if outdated or not found.due.isdisjoint(task.upstream) or not task.stamp.is_in_place(source):
        found.due.add(task.output)
        if outdated or not task.stamp.is_kept(source):
            found.to_make.add(task.output)


def _survey_data(task: Task, found: Survey, forced: bool) -> None:
    if forced:
        task.replaces = (sound_seal(task.stored, task.key) or {}).get("checksum")
    elif not isinstance(task, DownloadTask) and sound_seal(task.output, task.key):
        return
    if not task.is_stored():
        found.to_make.add(task.output)
    if task.output in found.to_make or not isinstance(task, DownloadTask):
        found.due.add(task.output)


def _calibrate(plan: Plan, found: Survey) -> None:
    """Scale each estimate by how the finished runs nearest to it compared with theirs."""
    ratios: dict[tuple[str, ...], list[float]] = defaultdict(list)
    runs = plan.of(RunTask)

    def kin(task: RunTask) -> list[tuple[str, ...]]:
        return [(task.study, task.labels["method"], task.dataset), (task.study, task.labels["method"])]

    for task in runs:
        if (seal := found.seals[task.output]) and seal["status"] == "ok":
            for family in kin(task):
                ratios[family].append(seal["elapsed"] / task.seconds)
    factors = {family: fmean(values) for family, values in ratios.items()}
    for task in runs:
        task.seconds *= next((factors[family] for family in kin(task) if family in factors), 1)
        task.seconds = min(task.seconds, task.timeout or task.seconds)
