"""Orders the candidates greedily, by what each takes off the ensemble's held-out loss for its time.

Prints the list for the preset. From the project's folder: PYTHONPATH=scripts python -m portfolio FOLDER
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from threadpoolctl import threadpool_limits

from bench.arena.tables import Entry, prepare, read_manifest
from fairtrial.config.table_options import TableOptions
from fairtrial.models.ensemble import greedy_shares
from fairtrial.models.portfolio import Member
from fairtrial.models.study import ModelStudy
from fairtrial.tables.steps import read_table
from fairtrial.workflow.studies import validate_config
from portfolio.candidates import candidates
from portfolio.trying import Bench, Tried

TRAINING_ROWS = 4000
JOBS_SECONDS = 0.3  # what a member costs beside its five fits
RETRIED = 12  # Gains only shrink as the list grows, so each step tries again only the most promising.


def bench_of(entry: Entry, work: Path) -> Bench:
    """Rows are held out at random, as folds are."""
    table = prepare(replace(entry, time="", group=""), work, TRAINING_ROWS)
    given = {"target": table.target, "task": "regression" if table.regression else "classification"}
    options = TableOptions.model_validate(given | {"test": str(table.folder / "held-out.csv")}).model_dump(mode="json")
    (study,) = validate_config({"preset": "models-auto"}).studies.values()
    assert isinstance(study, ModelStudy)
    return Bench(read_table(str(table.folder / "train.csv"), options), study, table.folder / "tried")


def ensemble_loss(bench: Bench, members: list[Tried]) -> float:
    shares = greedy_shares([own.out_of_fold for own in members], partial(bench.loss, bench.own_rows))
    return bench.loss(bench.held_rows, shares @ [own.held_out for own in members])


def ordered(benches: list[Bench], members: list[Member]) -> Iterator[tuple[Member, float, float]]:
    """Each with the loss and the CPU seconds so far, as geometric and plain means.

    It starts with each model's best setting, as a study has at least one of each, and ends when nothing adds.
    """
    tried = [[bench.tried(member) for member in members] for bench in benches]
    costs = JOBS_SECONDS + np.mean([[own.seconds for own in row] for row in tried], axis=0)

    def log_loss(chosen: list[int]) -> float:
        losses = (ensemble_loss(bench, [row[at] for at in chosen]) for bench, row in zip(benches, tried, strict=True))
        return float(np.mean(np.log(list(losses))))

    methods = dict.fromkeys(member.method for member in members)
    own_places = ([at for at, member in enumerate(members) if member.method == method] for method in methods)
    chosen = [min(places, key=lambda at: log_loss([at])) for places in own_places]
    for size, at in enumerate(chosen, 1):
        yield members[at], float(np.exp(now := log_loss(chosen[:size]))), float(costs[chosen[:size]].sum())
    worth = {at: np.inf for at in range(len(members)) if at not in chosen}
    while True:
        after: dict[int, float] = {}
        for at in sorted(worth, key=worth.__getitem__, reverse=True):
            if len(after) < RETRIED or worth[at] > (best := max(worth[own] for own in after)) or best <= 0:
                after[at] = log_loss([*chosen, at])
                worth[at] = (now - after[at]) / costs[at]
        if not after or worth[pick := max(after, key=worth.__getitem__)] <= 0:
            return
        chosen, now = [*chosen, pick], after[pick]
        del worth[pick]
        yield members[pick], float(np.exp(now)), float(costs[chosen].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="tables with a MANIFEST.csv, as for the arena")
    parser.add_argument("--work", type=Path, default=Path("results/portfolio"), help="where fits are kept")
    arguments = parser.parse_args()
    benches = [bench_of(entry, arguments.work) for entry in read_manifest(arguments.folder).values()]
    first = None
    for member, loss, seconds in ordered(benches, candidates()):
        line = yaml.safe_dump(
            member.model_dump(exclude={"metrics"}), default_flow_style=True, sort_keys=False, width=999
        )
        print(f"  - {line.strip()} # {loss / (first := first or loss):.4f} in {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
