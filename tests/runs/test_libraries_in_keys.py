import pytest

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
