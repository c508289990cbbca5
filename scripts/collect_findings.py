"""Copy the tables and figures behind docs/findings.md from an `output` folder, and compare the paired presets."""

import argparse
import shutil
from pathlib import Path

import pandas as pd

TARGET = Path(__file__).resolve().parents[1] / "docs" / "findings"
OPTIMISER_FILES = ["summary.csv", "ranks.csv", "rank_pairs.csv", "matching_ranks.csv"]
MODEL_FILES = ["mean_scores.csv", "rank_pairs.csv", "h1.csv", "h2.csv", "h2_across.csv"]
FILES = {
    "optimisers-published": [*OPTIMISER_FILES, "stopping_rules.csv"],
    "optimisers-fair": [*OPTIMISER_FILES, "figures/leaderboard.png"],
    "models-published": MODEL_FILES,
    "models-fair": [*MODEL_FILES, "figures/h1_classification.png"],
}


def save(table: pd.DataFrame, name: str) -> None:
    table.to_csv(TARGET / name, index=False, float_format="%.6g")


def optimisers_compared(output: Path) -> pd.DataFrame:
    """Mean ranks among the methods, and on the networks, that both presets have; and what each one spent or chose."""
    presets = ["published", "fair"]
    published, fair = (pd.read_csv(output / f"optimisers-{name}" / "summary.csv") for name in presets)
    both = published.merge(fair, on=["dataset", "architecture", "method"], suffixes=[f"_{name}" for name in presets])
    ranks = {f"rank_{name}": both.groupby("dataset")[f"mean_{name}"].rank() for name in presets}
    table = pd.DataFrame(ranks).groupby(both["method"]).mean()

    work = pd.read_csv(output / "optimisers-published" / "runs.csv").groupby("method")["total_work"].sum()
    chosen = pd.read_csv(output / "optimisers-fair" / "runs.csv").query("selected")
    shares = {
        "fair_full_batch": chosen["setting"].str.contains("batch_size=full"),
        "fair_used_whole_budget": chosen["stop_epoch"].isna(),
    }
    table["published_work_over_backprop"] = work / work["backprop"]
    return table.join(pd.DataFrame(shares).groupby(chosen["method"]).mean(), how="outer").reset_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    for study, names in FILES.items():
        (TARGET / study).mkdir(parents=True, exist_ok=True)
        for source in (output / study / name for name in names):
            if source.suffix == ".csv":
                save(pd.read_csv(source), f"{study}/{source.name}")
            else:
                shutil.copyfile(source, TARGET / study / source.name)
    save(optimisers_compared(output), "optimisers-compared.csv")


if __name__ == "__main__":
    main()
