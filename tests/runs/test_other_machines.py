"""Runs that came from another machine. tests/workflow/test_sharing.py merges real stores."""

from pathlib import Path

import numpy as np
import pytest

from analysis_support import fit, made_up
from fairtrial import UserError
from fairtrial.store.archive import write_archive
from fairtrial.workflow.survey import reasons_to_train, survey
from fairtrial.workflow.tasks import RunTask
from workflow_support import plan_of, write_config


@pytest.fixture
def plan(tmp_path):
    study = {"kind": "models", "trials": 1, "preprocessing": ["off"], "datasets": [{"sklearn": "iris"}]}
    write_config(tmp_path, {"s": study | {"methods": {"linear": {}}}})
    return plan_of(tmp_path)


def test_a_link_gives_way_to_the_stored_run(plan):
    (task,) = plan.of(RunTask)
    for path, status in ((task.output, "failed"), (task.stored, "ok")):
        write_archive(Path(path), {}, {}, {"key": task.key, "status": status, "elapsed": 1, "epoch_cap": None})
    found = survey(plan)
    assert found.seals[task.output]["status"] == "ok"
    assert task.output in found.due
    assert not found.to_train


@pytest.mark.parametrize(("part", "named"), [("code", "3.99.0"), ("libraries", "abacus")])
def test_the_cause_is_named_if_a_run_in_the_store_does_not_fit(plan, part, named):
    (task,) = plan.of(RunTask)
    recipe = task.recipe | {part: task.recipe[part] | {"split" if part == "code" else "abacus": "1"}}
    meta = {"labels": task.labels, "recipe": recipe, "machine": {"python": "3.99.0"}}
    write_archive(Path(task.stored).with_stem("other"), meta, {})
    assert named in reasons_to_train([task], survey(plan))[task.output]


@pytest.mark.parametrize("cpu", ["abacus", "slide rule"])
def test_only_several_kinds_of_cpu_are_a_caution(tmp_path, cpu):
    theirs = [fit(score) | {"machine": {"cpu": cpu, "python": "3.99.0"}} for score in (0.3, 0.5)]
    results = made_up(tmp_path, "models", {("d", "off"): {"a": [0.5, 0.6], "b": theirs}})
    assert any(cpu in found.finding for found in results.analysis.cautions("")) == (cpu != "abacus")


def test_runs_of_one_trial_on_different_rows_are_refused(tmp_path):
    methods = {name: [fit(0.5) | {"arrays": {"test_rows": np.arange(rows)}}] for name, rows in (("a", 8), ("b", 9))}
    with pytest.raises(UserError, match="'d'"):
        made_up(tmp_path, "models", {("d", "off"): methods}).runs_of("d")
