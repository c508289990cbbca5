"""Print the table of false verdicts, false equivalences and power: the corrected t-test, then the row test."""

import argparse
from dataclasses import astuple

import numpy as np
from threadpoolctl import threadpool_limits

from fairtrial.stats.comparisons import LEVEL
from simulate.rates import Rates, simulate
from simulate.worlds import WORLDS, World

COLUMNS = ["world", "design", "false verdicts", "false equivalences", "power", "misses", "best kept", "loss bounded"]


def line(world: World, old: Rates, new: Rates) -> str:
    cells = [f"{100 * before:.1f} / {100 * now:.1f}" for before, now in zip(astuple(old), astuple(new), strict=True)]
    return f"| {' | '.join([world.name, world.splitter.name, *cells])} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m simulate", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the worlds whose name or section holds one of these")
    parser.add_argument("--tables", type=int, default=2000, help="for each form of a world (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if options.tables < 2 or options.seed < 0:
        parser.error("--tables must be at least 2, and --seed at least 0")
    chosen = {
        section: [w for w in worlds if any(word in f"{section}: {w.name}" for word in options.words or [""])]
        for section, worlds in WORLDS.items()
    }
    if not any(chosen.values()):
        parser.error(f"no world has one of these in its name: {', '.join(options.words)}")
    low, even = (100 * np.sqrt(rate * (1 - rate) / options.tables) for rate in (LEVEL, 0.5))
    print(f"In per cent. Standard errors are {low:.1f} points near 5% or 95%, and {even:.1f} near 50%.\n")
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    with threadpool_limits(1):
        for section, worlds in chosen.items():
            if worlds:
                _print_section(section, worlds, options.tables, options.seed)


def _print_section(section: str, worlds: list[World], tables: int, seed: int) -> None:
    print(f"| **{section}** |{' |' * (len(COLUMNS) - 1)}")
    powers = []
    for world in worlds:
        old, new = simulate(world, tables, seed)
        powers.append((old.power, new.power))
        print(line(world, old, new), flush=True)
    before, now = 100 * np.mean(powers, axis=0)
    print(f"| mean | | | | {before:.1f} / {now:.1f} | | | |")
