"""The page's interactive parts are templates with their data as JSON. This has the explorer of stopping rules."""

import base64
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from fairtrial.optimisers.report.units import epoch_axis, error_axis
from fairtrial.optimisers.results import OptimiserResults
from fairtrial.optimisers.settings import StoppingSettings
from fairtrial.store.layout import Run

# Curves are embedded unthinned, or the rule would stop elsewhere. So only some trials fit, and a long one is cut short.
MOST_CHARACTERS = 2_000_000
MOST_LOOKS = 20_000
MOST_TRIALS = 5
SHAPE_EPOCHS = 200
USUAL_RULES = {"alpha": 0.5, "glAlpha": 5, "rises": 3}


def explorer_html(results: OptimiserResults) -> str:
    """A self-contained fragment, for the page of an optimiser study."""
    stopping = results.study.stopping
    # P needs every measurement, and only the looks are stored.
    is_own = stopping.look_every == 1 or (stopping.rule == "gl" and stopping.min_progress is None)
    data = {
        "rule": _starting_rule(stopping, is_own),
        "isOwn": is_own,
        "minProgress": stopping.min_progress if is_own else None,
        "endsRun": stopping.ends_run,
        "epochs": epoch_axis(results.study),
        "shapes": {name: _packed_curve(*errors) for name, errors in shapes().items()},
        "trials": _trials(results),
    }
    return fragment("explorer.html", data=data, runs=int(results.runs["selected"].sum()))


def shapes() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Made-up training and validation errors, one an epoch, that each show one way in which the rule behaves."""
    epoch = np.arange(1, SHAPE_EPOCHS + 1)
    noise = np.random.default_rng(0).standard_normal(SHAPE_EPOCHS)
    fall, slow_fall = np.exp(-epoch / 18), np.exp(-epoch / 45)
    second_fall = 1 / (1 + np.exp((epoch - 125) / 7))
    drift = 0.9 * np.exp(-(((epoch - 92) / 20) ** 2))
    curves = {
        "Clean convergence": (2 + 20 * slow_fall, 3.5 + 19 * slow_fall),
        "Noisy validation": (2 + 10 * fall + 10 * slow_fall, (3.5 + 10 * fall + 9 * slow_fall) * (1 + 0.08 * noise)),
        "Late overfit": (1 + 21 * slow_fall, 4 + 19 * slow_fall + 6 * (np.maximum(epoch - 90, 0) / 110) ** 1.5),
        "Plateau, then a second descent": (
            3 + 12 * fall + 7 * second_fall - epoch / 200,
            4 + 12 * fall + 7 * second_fall + drift,
        ),
    }
    return {name: (train.astype(np.float32), valid.astype(np.float32)) for name, (train, valid) in curves.items()}


def _starting_rule(stopping: StoppingSettings, is_own: bool) -> dict[str, Any]:
    """The study's own rule, by the names of the controls."""
    return USUAL_RULES | {
        "family": stopping.rule.upper(),
        "alpha" if stopping.rule == "pq" else "glAlpha": stopping.alpha,
        "k": stopping.strip * stopping.look_every,
        "waits": stopping.rule != "gl",  # as the replayed GL rules do, but not a study's own
        "fallback": is_own and stopping.min_progress is not None,
    }


def _trials(results: OptimiserResults) -> list[dict[str, Any]]:
    """As many as fit: every algorithm on every dataset, then further networks, then further trials."""
    runs = results.runs
    runs = runs[runs["selected"] & runs["validation_error"].notna()]
    runs = runs.assign(
        turn=runs.groupby(["dataset", "architecture", "method"])["trial"].rank(),
        network=runs.groupby("dataset")["architecture"].transform(lambda names: names.factorize()[0]),
    )
    trials, room = [], MOST_CHARACTERS
    for row in runs[runs["turn"] <= MOST_TRIALS].sort_values(["turn", "network", "method", "dataset"]).itertuples():
        trial = _trial(results.run(row.path)) | {"axis": error_axis(results.measures[row.measure])}
        trial["cell"] = results.cell_title(row._asdict())
        if (size := len(str(trial))) <= room:
            room -= size
            trials.append(trial)
    return sorted(trials, key=lambda trial: (trial["cell"], trial["method"], trial["trial"]))


def _trial(run: Run) -> dict[str, Any]:
    training, validation, test, epochs = (
        run.arrays[name][:MOST_LOOKS] for name in ("training_error", "validation_error", "test_error", "epoch")
    )
    looks_per_epoch = run.details["looks_per_epoch"]
    evenly_spaced = np.allclose(epochs * looks_per_epoch, np.arange(1, len(epochs) + 1), rtol=1e-6)
    return _packed_curve(training, validation) | {
        "test": packed(test),
        "epochs": None if evenly_spaced else packed(epochs),
        "looksPerEpoch": looks_per_epoch,
        "method": run.labels["method"],
        "trial": run.labels["trial"],
        "stopEpoch": run.figures["stop_epoch"],
        "diverged": run.status == "diverged",
        "isCut": len(run.arrays["epoch"]) > MOST_LOOKS,
    }


def _packed_curve(training: np.ndarray, validation: np.ndarray) -> dict[str, Any]:
    return {"training": packed(training), "validation": packed(validation)}


def fragment(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False, "allow_nan": False}
    return environment.get_template(template).render(**values)


def packed(values: ArrayLike) -> str:
    """Errors are stored as float32, so this loses nothing of them."""
    return base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()
