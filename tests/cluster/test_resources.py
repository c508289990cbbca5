import pytest

from fairtrial import load_run
from workflow_support import write_config, write_table

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]

WIDE = """
from sklearn.linear_model import LinearRegression

class Wide(LinearRegression):
    def fit(self, x, y):
        self.details_ = {"jobs": self.n_jobs}
        return super().fit(x, y)
"""


def test_a_methods_threads_and_resources_reach_slurm(slurm, tmp_path):
    write_table(tmp_path / "t.csv")
    (tmp_path / "wide.py").write_text(WIDE)
    asks = {"threads": 2, "resources": {"mem_mb": 3456, "runtime": 7, "slurm_account": "lab"}}
    study = {"kind": "models", "trials": 3, "preprocessing": ["off"], "datasets": [{"path": "t.csv", "target": "y"}]}
    write_config(tmp_path, {"s": study | {"methods": {"linear": {}, "wide": {"use": "wide.py:Wide"} | asks}}})
    assert "(6 ok)" in slurm.fairtrial(tmp_path, "train", sacctmgr="echo lab", sshare="echo lab")
    (job,) = (job for job in slurm.jobs(tmp_path) if job["account"] == "lab")
    assert (job["cpus"], job["memory"], job["limit"]) == ("2", "3456M", "21:00")
    assert [load_run(run).details["jobs"] for run in tmp_path.glob("results/s/runs/*/*/wide/*.npz")] == [2] * 3
