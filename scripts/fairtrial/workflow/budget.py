"""`minutes`: how much of the portfolio a study takes.

No formula knows how long a fit will take. So the runs are done into the store ahead of Snakemake's plan, in the
portfolio's order and by the clock. The study is then planned with the members that were finished.
"""

import json
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairtrial.config.building import CONFIG, amend_config, is_saved_config
from fairtrial.config.reading import read_yaml
from fairtrial.errors import UserError
from fairtrial.files import value_digest, write_text
from fairtrial.store.archive import sound_seal
from fairtrial.store.ledger import STAMPS
from fairtrial.wording import count
from fairtrial.workflow.planner import PUBLISHING_SECONDS, make_plan
from fairtrial.workflow.recipes import OVERHEAD_SECONDS
from fairtrial.workflow.runner import OutOfTime, Runner
from fairtrial.workflow.steps import STEPS
from fairtrial.workflow.studies import Budget, Config, validate_config
from fairtrial.workflow.survey import Survey, span
from fairtrial.workflow.tasks import DesignTask, Plan, PublishTask, RunTask, Task
from fairtrial.workflow.terminal import Progress, duration, waited

# The call ends within this multiple of its time, even if tables, figures and report take that multiple of theirs.
_LATEST, _SLOW_CLOSING = 1.2, 1.4
_HOPE = 0.7  # A member is begun if this share of its estimate fits. Its first run then tells.
_DOUBT = 3  # If a method's runs were slower than this beside the others', they may have been compiling.
_START_UP_SECONDS = 4  # for an estimate, which must not depend on how long this call took to get here
Make = Callable[[Task, float | None], float | None]  # given the most seconds, does a task and returns those of its run


class Cut:
    """One study's tasks by the least `members` that needs them. The least study's are at 0."""

    def __init__(self, plan: Plan, name: str, budget: Budget, found: Survey, cores: int) -> None:
        self.found, self.cores, self.seconds = found, cores, 60 * budget.minutes
        self._runs = _runs_by_place(plan, name, budget)
        self._publishing = plan.of(PublishTask, name)
        data = [task for task in plan.of(Task, name) if not isinstance(task, RunTask | PublishTask)]
        data.sort(key=lambda task: list(STEPS).index(task.rule))
        self._due: list[list[Task]] = [[task for task in own if task.output in found.to_make] for own in self._runs]
        self._due[0][:0] = [task for task in data if task.output in found.to_make]
        stored = [[found.seals[task.output] for task in own if task.output not in found.to_make] for own in self._runs]
        self._stored = [sum(seal["elapsed"] for seal in seals if seal) / cores for seals in stored]
        self._links = len(data)
        self._running: dict[Future[float | None], tuple[Task, int, float]] = {}  # with its place, and its start
        self.last = len(self._runs) - 1  # the highest place that may still fit
        self.made: set[str] = set()

    @property
    def is_least(self) -> bool:
        return not any(self._runs[1 : self.last + 1])

    def closing(self, place: int) -> float:
        """The seconds from the last run to the end of the call."""
        runs, most = sum(map(len, self._runs[: place + 1])), sum(map(len, self._runs))
        fixed = [min(task.seconds, PUBLISHING_SECONDS[type(task)][0]) for task in self._publishing]
        *others, report = (
            own + (t.seconds - own) * runs / most for own, t in zip(fixed, self._publishing, strict=True)
        )
        return self.found.pace * (OVERHEAD_SECONDS * (runs + self._links) + span(others, self.cores) + report)

    def whole(self, place: int, spent: float) -> float:
        """The seconds of a call that has `spent` these up to its last run, had no run been stored before."""
        return spent + sum(self._stored[: place + 1]) + self.closing(place)

    def by_estimates(self, spent: float) -> float:
        """Settles `last`, and returns the seconds of a call with the least study."""
        times: list[float] = []
        wholes = []
        for place in range(self.last + 1):
            times += (self.found.seconds(task) for task in self._due[place])
            wholes.append(self.whole(place, spent + span(times, self.cores)))
        self.last = sum(whole <= max(self.seconds, wholes[0]) for whole in wholes) - 1
        return wholes[0]

    def by_training(self, make: Make, clock: Callable[[], float], limits: Mapping[str, int], sure: int = 0) -> float:
        """Likewise. Stored members up to the place `sure` are taken anyway."""
        # No `with`: that would wait for the other threads, and only stopping the pool ends those at once.
        threads, least = ThreadPoolExecutor(self.cores), [clock()]
        try:
            for place, tasks in enumerate(self._due):
                if (
                    self._runs[place]
                    and not tasks
                    and sure < place <= self.last
                    and self.whole(place, clock()) > self.seconds
                ):
                    self.last = place - 1
                for index, task in enumerate(tasks):
                    while self._running and not self._has_room(task, limits):
                        self._collect()
                    if 0 < place <= self.last and not self._fits(place, tasks[index:], clock()):
                        self.last = place - 1
                    if place > self.last:
                        break
                    left = self._left(place, clock()) if place else None
                    self._running[future := threads.submit(make, task, left)] = task, place, clock()
                    if not place:
                        future.add_done_callback(lambda _: least.append(clock()))
            while self._running:
                self._collect()
        finally:
            threads.shutdown(wait=False)
        return self.whole(0, max(least))

    def _left(self, place: int, now: float) -> float:
        return _LATEST * self.seconds - self.whole(place, now) - (_SLOW_CLOSING - 1) * self.closing(place)

    def _fits(self, place: int, tasks: list[Task], now: float) -> bool:
        times = [max(0, self.found.seconds(task) - (now - start)) for task, _, start in self._running.values()]
        if any(task.output in self.made for task in self._due[place]):
            return span([*times, *map(self.found.seconds, tasks)], self.cores) <= self._left(place, now)
        times += (_HOPE * min(self.found.seconds(task), _DOUBT * self.found.pace * task.seconds) for task in tasks)
        return span(times, self.cores) <= min(self._left(place, now), self.seconds - self.whole(place, now))

    def _has_room(self, task: Task, limits: Mapping[str, int]) -> bool:
        tasks = [task, *(other for other, _, _ in self._running.values())]
        needs = [{"mem_mb": each.memory_mb, **each.resources, "threads": each.threads} for each in tasks]
        return {each.output for each in tasks}.isdisjoint(task.upstream) and all(
            sum(int(own.get(name, 0)) for own in needs) <= most
            for name, most in {**limits, "threads": self.cores}.items()
        )

    def _collect(self) -> None:
        for future in wait(self._running, return_when=FIRST_COMPLETED).done:
            task, place, _ = self._running.pop(future)
            try:
                seconds = future.result()
            except OutOfTime:
                self.last = min(self.last, place - 1)
                continue
            self.made.add(task.output)
            if isinstance(task, RunTask):
                self.found.learn(task, seconds)


def _runs_by_place(plan: Plan, name: str, budget: Budget) -> list[list[RunTask]]:
    """Each by trial, so that every dataset is soon measured."""
    places: dict[tuple[str, str], int] = {}
    for place, study in enumerate(budget.studies):
        places = {(method, each): place for method in study.trained for each in study.settings(method)} | places
    runs: list[list[RunTask]] = [[] for _ in budget.studies]
    for task in sorted(plan.of(RunTask, name), key=lambda task: task.labels["trial"]):
        runs[places[task.labels["method"], task.labels["setting"]]].append(task)
    return runs


class Budgets:
    """The studies of a call that have `minutes`. `plan` has the whole portfolio of those that are still `open`."""

    def __init__(self, config: Config, plan: Plan, cores: int | None, on_cluster: bool = False) -> None:
        """Without `cores`, each study's latest choice stands."""
        self._config, self.plan, self._cores, self._on_cluster = config, plan, cores, on_cluster
        self._chosen: dict[str, int] = {}  # by study, the place
        self._keys: dict[str, str] = {}
        self.made: set[str] = set()
        for name, budget in config.budgets.items():
            if name in plan.studies:
                further = [task.key for runs in _runs_by_place(plan, name, budget)[1:] for task in runs]
                self._keys[name] = value_digest([further, cores, on_cluster])
                for key, minutes, place in self._earlier(name):
                    if minutes == budget.minutes and (cores is None or key == self._keys[name]):
                        self._chosen[name] = min(place, len(budget.studies) - 1)
        self.open = [name for name in self._keys if name not in self._chosen]
        self._plan_again()

    def estimate(self, found: Survey) -> list[str]:
        """Choose without training. Returns a line for each study."""
        lines = []
        for name in self.open:
            cut = Cut(self.plan, name, self._config.budgets[name], found, self._cores or 1)
            how = "by estimates, on one job's cores and without the queue" if self._on_cluster else "by estimates"
            lines.append(self._choose(name, cut, cut.by_estimates(_START_UP_SECONDS), f", {how}"))
        self._plan_again()
        return lines

    def train(self, found: Survey, runner: Runner, progress: Progress, limits: Mapping[str, int]) -> None:
        def make(task: Task, left: float | None) -> float | None:
            runner.make(STEPS[task.rule], task, left)
            seal = sound_seal(task.stored, task.key) if isinstance(task, RunTask) else None
            return seal["elapsed"] if seal else None

        spent = waited()  # Each study has its own minutes, and the start-up counts towards them.
        for name in self.open:
            budget, started = self._config.budgets[name], time.monotonic() - spent
            cut = Cut(self.plan, name, budget, found, self._cores or 1)
            earlier = [(minutes, place) for key, minutes, place in self._earlier(name) if key == self._keys[name]]
            cut.last = min([cut.last, *(place for minutes, place in earlier if minutes > budget.minutes)])
            sure = max([0, *(place for minutes, place in earlier if minutes < budget.minutes)])

            def clock(started: float = started) -> float:
                return time.monotonic() - started

            def note(cut: Cut = cut) -> str:
                return f"{count(len(cut.made & found.to_train.keys()), 'run')} done after {duration(clock())}"

            _say(f"Training as much of the portfolio as fits in {budget.minutes:g} min on {count(cut.cores, 'core')}.")
            progress.note = note
            try:
                _say(self._choose(name, cut, cut.by_training(make, clock, limits, sure)))
            except BaseException:
                runner.pool.stop()
                raise
            progress.note = None
            self.made |= cut.made
        self._plan_again()

    def record(self) -> None:
        """For the next call, and in the config that `compare` has saved, if that is what runs."""
        for name, place in self._chosen.items():
            folder, minutes = self.plan.studies[name].folder, self._config.budgets[name].minutes
            choice = [self._keys[name], minutes, place]
            choices = [*(each for each in self._earlier(name) if each != choice), choice]
            write_text(folder / STAMPS / "minutes", json.dumps(choices))
            with suppress(UserError):  # The user may have edited it in any way.
                if is_saved_config(path := folder / CONFIG) and validate_config(read_yaml(path)) == self._config:
                    amend_config(path, name, {"members": place + 1, "chosen_for": minutes})

    def _earlier(self, name: str) -> list[list[Any]]:
        with suppress(OSError, ValueError):
            return json.loads(Path(self.plan.studies[name].folder, STAMPS, "minutes").read_bytes())
        return []

    def _choose(self, name: str, cut: Cut, seconds: float, how: str = "") -> str:
        self._chosen[name] = cut.last
        if seconds > cut.seconds and cut.is_least:
            return (
                f"{name}: even the least study, of one setting for each method, needs about {duration(seconds)}{how}. "
                "That is more than `minutes`, but it is run."
            )
        most = len(self._config.budgets[name].studies)
        return f"{name}: {cut.seconds / 60:g} min is time for {cut.last + 1} of the portfolio's {most} members{how}."

    def _plan_again(self) -> None:
        if self._chosen:
            studies = {name: self._config.budgets[name].studies[place] for name, place in self._chosen.items()}
            weighed = {task.key: task.chosen for task in self.plan.of(DesignTask) if task.chosen}
            self.plan = make_plan(replace(self._config, studies=self._config.studies | studies), weighed)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
