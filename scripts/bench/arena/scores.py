"""From the contenders' predictions to losses, ratios and the targets."""

import json
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.table import Column, Table
from scipy.stats import gmean
from sklearn.metrics import r2_score, roc_auc_score

from bench.arena.contenders import CONTENDERS, Run
from bench.case import OURS, Figure
from fairtrial.errors import UserError

LEAST_PROBABILITY = 1e-15
MOST_LOSS, MOST_BEHIND, LEAST_COVERAGE = 0.98, 1.1, 0.9
PAIRS = {  # with the most that our CPU time may be of theirs
    (OURS, "autogluon"): 0.2,
    (OURS, "catboost"): None,
    (OURS, "flaml"): None,
    ("fairtrial-minutes", "autogluon-best"): 1.0,
}


def measure(truth: pd.Series, predictions: pd.DataFrame, regression: bool) -> dict[str, float]:
    """`loss` is the RMSE or the log loss. `held_out` is R² or AUC, which fairtrial's score to expect speaks of."""
    values = predictions.to_numpy(float)
    if len(values) != len(truth) or not np.isfinite(values).all():
        raise UserError("it did not predict every row.")
    if regression:
        return {"loss": np.sqrt(np.mean((truth.to_numpy() - values[:, 0]) ** 2)), "held_out": r2_score(truth, values)}
    hits = truth.astype(str).to_numpy(object)[:, None] == predictions.columns.to_numpy(object)
    if not hits.any() or not np.allclose(values.sum(axis=1), 1, atol=1e-3):
        raise UserError("it did not give the probabilities of the table's classes.")
    areas = [roc_auc_score(hit, value) for hit, value in zip(hits.T, values.T, strict=True) if len(set(hit)) == 2]
    loss = -np.log((values * hits).sum(axis=1).clip(LEAST_PROBABILITY)).mean()
    return {"loss": loss, "held_out": float(np.mean(areas)) if areas else np.nan}


def score(run: Run) -> dict[str, Any]:
    table, folder = run.table, run.folder
    truth = pd.read_csv(table.folder / "held-out.csv", dtype=dict.fromkeys(table.strings, str))[table.target]
    found = measure(truth, pd.read_csv(folder / "predictions.csv"), table.regression)
    seconds, facts = (json.loads((folder / name).read_text()) for name in ("time.json", "facts.json"))
    facts["models"] = " ".join(facts.get("models", []))
    return {"table": table.name, "independent": table.independent, "contender": run.name, **found, **seconds, **facts}


def figures(results: pd.DataFrame) -> list[Figure]:
    """Each ratio is over the tables on which both contenders have a result."""
    loss, cpu = (
        results.pivot(index="table", columns="contender", values=values).reindex(columns=list(CONTENDERS))
        for values in ("loss", "cpu")
    )
    found = []
    for (ours, peer), most_time in PAIRS.items():
        for name, values, target in (("loss", loss, MOST_LOSS), ("CPU time", cpu, most_time)):
            if len(ratios := (values[ours] / values[peer]).dropna()):
                text = f"{name} of {ours} ÷ {peer}, geometric mean of {len(ratios)} tables"
                found.append(Figure(text, gmean(ratios), target, at_most=True))

    peers = loss[[name for name, contender in CONTENDERS.items() if not contender.ours]]
    if len(behind := (loss[OURS] / peers.min(axis=1)).dropna().sort_values(ascending=False)):
        for table, ratio in behind.head(max(1, (behind > MOST_BEHIND).sum())).items():
            text = f"loss of {OURS} ÷ the best peer's on {table} ({peers.loc[table].idxmin()})"
            found.append(Figure(text, ratio, MOST_BEHIND, at_most=True))

    own = results[(results.contender == OURS) & results.independent]
    if len(own):
        low, high = own.reindex(columns=["expected_low", "expected_high"]).to_numpy(float).T
        covered = own.held_out.between(low, high)
        missed = "" if covered.all() else f" (not {', '.join(own.table[~covered])})"
        text = f"share of {len(own)} tables with independent rows whose score is in the expected interval{missed}"
        found.append(Figure(text, covered.mean(), LEAST_COVERAGE))
    return found


def score_table(results: pd.DataFrame) -> Table:
    names = [name for name in CONTENDERS if name in set(results.contender)]
    columns = (Column(name, justify="right") for name in names)
    table = Table("table", *columns, title="RMSE or log loss, and CPU seconds", box=box.SIMPLE)
    for name, rows in results.groupby("table", sort=False):
        # Waiting for a busy core costs a contender with a time limit some of its work.
        cells = {
            row.contender: f"{row.loss:.5g} {row.cpu:4.0f} s" + "*" * (row.wall > 1.1 * row.cpu + 1)
            for row in rows.itertuples()
        }
        table.add_row(str(name), *(cells.get(contender, "") for contender in names))
        if any("*" in cell for cell in cells.values()):
            table.caption = "* The clock ran over 10% longer than the CPU."
    return table
