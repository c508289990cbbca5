"""A small, seeded version of the simulation. The bounds allow for its error."""

import numpy as np
import pytest

from simulate.command import main
from simulate.rates import simulate
from simulate.study import run_study
from simulate.worlds import WORLDS

ALL = [world for worlds in WORLDS.values() for world in worlds]


def test_the_row_test_finds_more_and_is_seldom_wrong():
    old, new = zip(*(simulate(world, 100, seed=0) for world in WORLDS["basic, on folds"]), strict=True)
    assert np.mean([rates.false_verdicts for rates in new]) < 0.06
    assert np.mean([rates.false_equivalences for rates in new]) < 0.06
    assert np.mean([min(rates.best_kept, rates.loss_bounded) for rates in new]) > 0.93
    assert np.mean([rates.power for rates in old]) < 0.25 < 0.37 < np.mean([rates.power for rates in new])


def test_only_the_row_test_holds_on_one_test_set():
    old, new = simulate(next(world for world in ALL if world.name == "one test set"), 100, seed=0)
    assert new.false_verdicts < 0.11
    assert old.false_verdicts > 0.8


@pytest.mark.parametrize("world", ALL, ids=lambda world: f"{world.name}, {world.splitter.name}")
def test_every_world_gives_an_interval_around_the_difference_of_the_scores(world):
    study = run_study(world, world.unequal, np.random.default_rng(0))
    found = study.new.difference("0", "1")
    assert found.low < found.mean < found.high
    assert found.mean == pytest.approx(study.scores[0] - study.scores[1])


def test_the_command_prints_the_chosen_worlds(capsys):
    main(["60 rows", "--tables", "3"])
    printed = capsys.readouterr().out
    assert "| 60 rows, R² | 10 splits |" in printed
    assert "lassos" not in printed
