from pathlib import Path

import pytest
import xgboost

from fairtrial.store.libraries import distributions_of, version_of, with_requirements
from fairtrial.workflow.tasks import RunTask
from workflow_support import plan_of, write_config


@pytest.mark.parametrize(("kind", "method"), [("models", "linear"), ("optimisers", "backprop")])
def test_a_built_in_is_not_keyed_by_the_libraries_of_others(tmp_path, kind, method):
    write_config(
        tmp_path, {"s": {"kind": kind, "trials": 1, "datasets": [{"sklearn": "iris"}], "methods": {method: {}}}}
    )
    libraries = plan_of(tmp_path).of(RunTask)[0].recipe["libraries"]
    assert "numpy" in libraries
    assert not {"torch", "lightgbm", "catboost", "xgboost", "xgboost-cpu", "cma", "matplotlib"} & set(libraries)


def test_the_two_builds_of_xgboost_are_one_library():
    assert set(distributions_of("xgboost", Path(xgboost.__file__).parents[1])) == {"xgboost"}
    assert version_of("xgboost") == version_of("xgboost-cpu") == xgboost.__version__
    assert with_requirements({"xgboost-cpu"}) == {"xgboost", "numpy", "scipy"}
