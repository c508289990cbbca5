"""The two ways to run an optimiser: a plug-in from Python, a built-in in one compiled loop.

An engine only trains. It keeps the weights at each measurement, and the errors of many are then found together, which
is faster and keeps the monitoring out of the algorithm's seconds.
"""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numba.experimental.function_type  # noqa: F401  # or a process that compiles nothing cannot pass an address
import numpy as np
from numba import boolean, float64, int64, types
from numba.core.types.function_type import CompileResultWAP

from fairtrial.errors import UserError
from fairtrial.network.compiling import inlined, kernel
from fairtrial.network.layout import MATRIX, NETWORK, ROWS, Network, Rows
from fairtrial.network.squared_error import loss_and_gradient, population_loss
from fairtrial.network.vectors import FLUSH_TO_ZERO, swap_denormal_mode
from fairtrial.studies.optimisers.methods.built_in import GENERATOR, STATE, UPDATE, BuiltIn, State
from fairtrial.studies.optimisers.methods.interface import GRADIENT_PASSES, Objective, Optimiser, Tally, as_weights
from fairtrial.studies.optimisers.schedule import Schedule, next_due

MAX_IDLE_STEPS = 1000


class Measurements(NamedTuple):
    """Each has an entry for each measurement. Counts and seconds are totals since the run began."""

    weights: np.ndarray
    ticks: np.ndarray
    passes: np.ndarray
    seconds: np.ndarray


class Engine:
    name: str

    def __init__(self, network: Network, batches: Rows, schedule: Schedule) -> None:
        self.network, self.batches, self.schedule = network, batches, schedule
        self.size = int(network.weight_starts[-1])
        self.tally = Tally()
        self.seconds = 0.0

    @property
    def ticks(self) -> int:
        return self.tally.passes if self.schedule.by_work else self.tally.steps

    def advance(self, measurements: int) -> Measurements:
        """Train on for at least one measurement and at most so many."""
        raise NotImplementedError


def make_engine(optimiser: Optimiser, network: Network, batches: Rows, schedule: Schedule) -> Engine:
    # A subclass with a `step` or a rule of its own is a plug-in like any other.
    if (
        isinstance(optimiser, BuiltIn)
        and getattr(optimiser.step, "__func__", None) is BuiltIn.step
        and hasattr(optimiser.update, "overloads")
    ):
        return CompiledEngine(optimiser, network, batches, schedule)
    return PythonEngine(optimiser, network, batches, schedule)


class PythonEngine(Engine):
    name = "python"

    def __init__(self, optimiser: Optimiser, network: Network, batches: Rows, schedule: Schedule) -> None:
        super().__init__(network, batches, schedule)
        self.optimiser = optimiser
        self.objective = Objective(network, batches, self.tally)
        self.idle_steps = 0

    def advance(self, measurements: int) -> Measurements:
        taken = []  # type: list[tuple]
        finite = True
        while len(taken) < measurements and self.ticks < self.schedule.end and finite:
            due = next_due(self.ticks, self.schedule.interval, self.schedule.end)
            while self.ticks < due and finite:
                weights = self._step()
                finite = bool(np.isfinite(weights).all())
            taken.append((weights.copy(), self.ticks, self.tally.passes, self.seconds))
        return Measurements(*map(np.array, zip(*taken, strict=True)))

    def _step(self) -> np.ndarray:
        ticks, started = self.ticks, time.process_time()
        weights = self.optimiser.step(self.objective)
        self.seconds += time.process_time() - started
        self.tally.steps += 1
        self.idle_steps = self.idle_steps + 1 if self.ticks == ticks else 0
        if self.idle_steps == MAX_IDLE_STEPS:
            raise UserError(
                f"{MAX_IDLE_STEPS} steps in a row asked the objective for nothing, so a budget of work would never "
                "run out. Call objective.loss or objective.loss_and_gradient in step."
            )
        return as_weights(weights, self.size, "step returned")


class CompiledEngine(Engine):
    name = "compiled"

    def __init__(self, optimiser: BuiltIn, network: Network, batches: Rows, schedule: Schedule) -> None:
        super().__init__(network, batches, schedule)
        self.optimiser = optimiser

    def advance(self, measurements: int) -> Measurements:
        optimiser, schedule, tally = self.optimiser, self.schedule, self.tally
        weights = np.empty((measurements, self.size), np.float32)
        counts = np.empty((measurements + 1, 2), np.int64)
        counts[0] = tally.steps, tally.passes
        rule = _by_address(optimiser.update), optimiser.state, optimiser.rng, optimiser.needs_gradient
        clock = schedule.by_work, schedule.interval, schedule.end

        taken, spent = _train(*rule, self.network, self.batches, *clock, weights, counts)

        steps, passes = counts[1 : taken + 1].T
        # Reading the clock can take as long as a step, so the time is shared out by work.
        seconds = self.seconds + spent * (passes - tally.passes) / (passes[-1] - tally.passes)
        tally.steps, tally.passes, self.seconds = int(steps[-1]), int(passes[-1]), float(seconds[-1])
        return Measurements(weights[:taken], passes if schedule.by_work else steps, passes, seconds)


@functools.cache
def _by_address(update: Any) -> CompileResultWAP:
    """Given the kernel itself, numba looks its address up at every call."""
    return CompileResultWAP(update.get_compile_result(UPDATE))


_next_due = inlined(next_due)
# C's CPU clock. It is read inside the loop's kernel, because calling that from Python can cost more than a small run.
_cpu_microseconds = types.ExternalFunction("clock", int64())


@kernel(
    types.Tuple([int64, float64])(
        types.FunctionType(UPDATE),
        STATE,
        GENERATOR,
        boolean,
        NETWORK,
        ROWS,
        boolean,
        int64,
        int64,
        MATRIX,
        int64[:, ::1],
    )
)
def _train(
    update: Callable[..., bool],
    state: State,
    rng: np.random.Generator,
    needs_gradient: bool,
    network: Network,
    batches: Rows,
    by_work: bool,
    interval: int,
    end: int,
    weights: np.ndarray,
    counts: np.ndarray,
) -> tuple[int, float]:
    """Go on from the steps and passes in `counts[0]`, filling `weights` and `counts`. Return rows and seconds."""
    started = _cpu_microseconds()
    mode = swap_denormal_mode(FLUSH_TO_ZERO)
    steps, passes = counts[0, 0], counts[0, 1]
    ticks = passes if by_work else steps
    point = state.points[0]
    taken = 0
    while taken < len(weights) and ticks < end:
        due = _next_due(ticks, interval, end)
        while ticks < due:
            finished_epochs, batch = divmod(steps, len(batches.counts))
            rows = batches.counts[batch]
            if needs_gradient:
                state.losses[0] = loss_and_gradient(network, point, batches, batch, state.gradient)
                passes += GRADIENT_PASSES * rows
            else:
                population_loss(network, state.points, batches, batch, state.losses)
                passes += len(state.points) * rows
            if update(state, finished_epochs + 1, rows, rng):
                steps += 1
                ticks = passes if by_work else steps
        for i in range(len(point)):
            weights[taken, i] = state.weights[i]
        taken += 1
        counts[taken, 0], counts[taken, 1] = steps, passes
    swap_denormal_mode(mode)
    return taken, (_cpu_microseconds() - started) / 1e6  # type: ignore[operator]
