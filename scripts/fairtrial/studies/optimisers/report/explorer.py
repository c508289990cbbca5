"""The PQα explorer: the curves that it offers, and its part of the page. templates/explorer.* do the rest."""

import base64
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from fairtrial.cache.run_file import Run
from fairtrial.report.plots.text import cell_name
from fairtrial.studies.optimisers.results import OptimiserResults
from fairtrial.studies.optimisers.settings import StoppingSettings

# Curves are embedded unthinned, or the rule would stop elsewhere. So only some trials fit, and a long one is cut short.
MOST_CHARACTERS = 1_500_000
MOST_LOOKS = 20_000
MOST_TRIALS = 5
SHAPE_EPOCHS = 200


def explorer_html(results: OptimiserResults) -> str:
    """A self-contained fragment, for the page of an optimiser study."""
    data = {
        "rule": _starting_rule(results.study.stopping),
        "shapes": {name: _packed_curve(*errors) for name, errors in shapes().items()},
        "trials": _trials(results),
    }
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False, "allow_nan": False}
    return environment.get_template("explorer.html").render(data=data, runs=int(results.runs["selected"].sum()))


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


def _starting_rule(stopping: StoppingSettings) -> dict[str, Any]:
    """The study's own rule, where the stored curves are enough to replay it."""
    is_own = stopping.rule == "pq" and stopping.look_every == 1
    return {
        "alpha": stopping.alpha if stopping.rule == "pq" else StoppingSettings().alpha,
        "k": stopping.strip * stopping.look_every,
        "minProgress": stopping.min_progress if is_own else None,
        "isOwn": is_own,
        "endsRun": stopping.ends_run,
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
    for path in runs[runs["turn"] <= MOST_TRIALS].sort_values(["turn", "network", "method", "dataset"])["path"]:
        trial = _trial(results.run(path))
        if (size := len(str(trial))) <= room:
            room -= size
            trials.append(trial)
    return sorted(trials, key=lambda trial: (trial["cell"], trial["method"], trial["trial"]))


def _trial(run: Run) -> dict[str, Any]:
    training, validation, epochs = (
        run.arrays[name][:MOST_LOOKS] for name in ("training_error", "validation_error", "epoch")
    )
    looks_per_epoch = run.details["looks_per_epoch"]
    evenly_spaced = np.allclose(epochs * looks_per_epoch, np.arange(1, len(epochs) + 1), rtol=1e-6)
    return _packed_curve(training, validation) | {
        "epochs": None if evenly_spaced else _packed(epochs),
        "looksPerEpoch": looks_per_epoch,
        "cell": cell_name(run.labels["dataset"], run.labels["architecture"]),
        "method": run.labels["method"],
        "trial": run.labels["trial"],
        "stopEpoch": run.figures["stop_epoch"],
        "diverged": run.status == "diverged",
        "isCut": len(run.arrays["epoch"]) > MOST_LOOKS,
    }


def _packed_curve(training: np.ndarray, validation: np.ndarray) -> dict[str, Any]:
    return {"training": _packed(training), "validation": _packed(validation)}


def _packed(values: ArrayLike) -> str:
    """Errors are stored as float32, so this loses nothing of them."""
    return base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()
