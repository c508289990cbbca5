"""Random search, the ensemble and a method's threads, through real Snakemake."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error

from fairtrial import load_run
from workflow_support import fairtrial, write_config, write_table

pytestmark = pytest.mark.slow

WIDE = """
import fcntl, os, time
from sklearn.linear_model import LinearRegression

class Wide(LinearRegression):
    def fit(self, x, y):
        with open("device", "w") as device:
            fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Fails if another run has it.
            time.sleep(0.3)
        self.details_ = {"threads": [self.n_jobs, os.environ["OMP_NUM_THREADS"]]}
        return super().fit(x, y)
"""


def test_a_search_with_an_ensemble(tmp_path):
    write_table(tmp_path / "t.csv", rows=200)
    (tmp_path / "wide.py").write_text(WIDE)
    methods = {"forest": None, "xgboost": None, "modern-mlp": None}
    methods["wide"] = {
        "use": "wide.py:Wide",
        "threads": 2,
        "resources": {"gpu": 1, "runtime": 5, "disk_mb": 10, "mem_mb": 900},
    }
    methods["fixed"] = {"use": "lightgbm.LGBMRegressor", "params": {"n_estimators": 5}, "input": "frame"}
    study = {"preset": "models-strong", "trials": 2, "split": {"folds": 2}, "metric": "mae", "ensemble": True}
    write_config(tmp_path, {"s": study | {"datasets": [{"path": "t.csv", "target": "y"}], "methods": methods}})
    run = ["run", "--cores", 4, "--resources", "gpu=1", "--config"]
    assert "(12 ok); 12 trained now" in fairtrial(tmp_path, "run", "tables", *run[1:], "draws=2")
    assert "(16 ok); 4 trained now" in fairtrial(tmp_path, *run, "draws=3")

    folder = tmp_path / "results" / "s"
    runs = (
        pd.read_csv(folder / "runs.csv", keep_default_na=False).set_index(["trial", "method", "setting"]).sort_index()
    )
    assert load_run(folder / runs.loc[(0, "wide", ""), "path"]).details["threads"] == [2, "2"]
    findings = pd.read_csv(folder / "audit_findings.csv").query("kind == 'no early stopping'")
    assert findings["finding"].item().startswith("fixed ")

    for trial, members in pd.read_csv(folder / "ensemble_members.csv", keep_default_na=False).groupby("trial"):
        parts = [
            load_run(folder / runs.loc[(trial, *key), "path"]) for key in members[["method", "setting"]].to_numpy()
        ]
        prediction = members["share"].to_numpy() @ [part.arrays["test_prediction"] for part in parts]
        row = runs.loc[(trial, "ensemble", "")]
        assert float(row["test_metric"]) == pytest.approx(
            mean_absolute_error(parts[0].arrays["test_truth"], prediction)
        )
        assert row["seconds"] == pytest.approx(sum(part.figures["seconds"] for part in parts))
        assert (row["validation_loss"], row["validation_metric"]) == ("", "")
        assert np.allclose(load_run(folder / row["path"]).arrays["test_prediction"], prediction)
    assert "ensemble" in set(pd.read_parquet(folder / "predictions.parquet")["method"])
