"""`minutes`: the cut by a clock that the test holds, what is refused, and one real study."""

import re
from pathlib import Path

import pandas as pd
import pytest
import yaml

from fairtrial.config.building import amend_config, save_config
from fairtrial.config.reading import read_yaml
from fairtrial.errors import UserError
from fairtrial.workflow.budget import Budgets, Cut
from fairtrial.workflow.planner import make_plan
from fairtrial.workflow.runner import OutOfTime
from fairtrial.workflow.studies import validate_config
from fairtrial.workflow.survey import survey
from fairtrial.workflow.tasks import RunTask
from workflow_support import config_from_flags, fairtrial, runs_without_times, write_table

PORTFOLIO = [{"method": "ridge", "name": f"r{number}", "params": {"alpha": number}} for number in range(1, 7)]
RIDGES = {"preset": "models-auto", "portfolio": PORTFOLIO, "methods": {"lightgbm": None, "modern-mlp": None}}


def config_of(folder, **keys):
    study = RIDGES | {"trials": 5, "datasets": [{"sklearn": "diabetes"}]} | keys
    return validate_config({"output": str(folder), "studies": {"s": study}})


class Machine:
    """Of one core. Each run is estimated at 10 s, and takes what `true` says of its setting."""

    def __init__(self, folder, minutes, true, stored=(), **keys):
        config = config_of(folder, minutes=minutes, **keys)
        found = survey(plan := make_plan(config))
        for task in plan.of(RunTask):
            task.seconds = 10
            if task.labels["setting"] in stored:
                found.seals[task.output] = {"elapsed": true[task.labels["setting"]]}
                found.to_make.remove(task.output)
        self.cut, self.true, self.now, self.begun = Cut(plan, "s", config.budgets["s"], found, 1), true, 0.0, []

    def make(self, task, left):
        if not isinstance(task, RunTask):
            return None
        self.begun.append(task.labels["setting"])
        seconds = self.true.get(task.labels["setting"], 10)
        self.now += min(seconds, left or seconds)
        if left and seconds > left:
            raise OutOfTime
        return seconds

    def members(self, sure=0):
        self.cut.by_training(self.make, lambda: self.now, {}, sure)
        return self.cut.last + 1


def every(seconds):
    return {member["name"]: seconds for member in PORTFOLIO}


@pytest.mark.parametrize(("seconds", "members"), [(2, 6), (10, 3), (15, 2), (25, 1)])
def test_measured_runs_decide_and_not_the_estimates(tmp_path, seconds, members):
    machine = Machine(tmp_path, 3, every(seconds))
    assert machine.members() == members
    assert len(machine.begun) == 5 * members


@pytest.mark.parametrize("slow", [60, 1e6])
def test_a_member_that_runs_far_over_costs_one_run_and_never_the_bound(tmp_path, slow):
    machine = Machine(tmp_path, 3, every(2) | {"r3": slow})
    assert machine.members() == 2
    assert machine.begun == ["r1"] * 5 + ["r2"] * 5 + ["r3"]
    assert machine.now + machine.cut.closing(1) <= 1.25 * 180


def test_the_least_study_is_run_with_the_other_methods_however_long_it_takes(tmp_path):
    methods = RIDGES["methods"] | {"linear": {}}
    machine = Machine(tmp_path, 0.1, every(100), methods=methods)
    assert machine.members() == 1
    assert len(machine.begun) == 10
    assert machine.cut.is_least


def test_stored_runs_count_by_their_stored_time(tmp_path):
    more = Machine(tmp_path, 3, every(10), stored=["r1", "r2"])
    assert (more.members(), more.begun) == (3, ["r3"] * 5)
    assert Machine(tmp_path, 2, every(10), stored=every(10)).members() == 2
    assert Machine(tmp_path, 2, every(10), stored=every(10)).members(sure=3) == 4


def test_estimates_choose_where_nothing_may_be_trained(tmp_path):
    cut = Machine(tmp_path, 3, {}).cut
    assert 50 < cut.by_estimates(0) < 60
    assert cut.last + 1 == 3


def test_a_choice_is_kept_for_its_minutes_and_cores(tmp_path):
    def budgets(minutes, cores):
        return Budgets(config := config_of(tmp_path, minutes=minutes), make_plan(config), cores)

    first = budgets(0.01, 2)
    first.estimate(survey(first.plan))
    first.record()
    assert [budgets(*each).open for each in [(0.01, 2), (0.01, None), (0.01, 4), (1, 2)]] == [[], [], ["s"], ["s"]]
    assert budgets(0.01, 2).plan.tasks.keys() == make_plan(config_of(tmp_path, members=1)).tasks.keys()


def test_members_stand_until_minutes_is_edited(tmp_path):
    assert config_of(tmp_path, minutes=2, members=3, chosen_for=2) == config_of(tmp_path, members=3)
    assert config_of(tmp_path, minutes=4, members=3, chosen_for=2) == config_of(tmp_path, minutes=4)
    assert config_of(tmp_path, minutes=2, chosen_for=2).budgets


def test_recording_keeps_the_edits_of_a_saved_config(tmp_path):
    path = save_config(config_from_flags("t.csv:y", "--minutes", "0.5", "--output", str(tmp_path)))
    amend_config(path, "t", {"members": 4, "chosen_for": 0.5})
    path.write_text(path.read_text().replace("minutes: 0.5", "minutes: 2  # over lunch"))
    amend_config(path, "t", {"members": 11, "chosen_for": 2.0})
    assert read_yaml(path)["studies"]["t"].items() >= {"minutes": 2, "members": 11, "chosen_for": 2}.items()
    assert "# over lunch" in path.read_text()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"members": 3}, "members"),
        ({"search": {"draws": 4}}, "draws"),
        ({"preset": "models-strong", "methods": {}}, "portfolio"),
        ({"methods": {"linear": {}}, "only": "linear"}, "portfolio"),
        ({"minutes": 0}, "greater than 0"),
        ({"minutes": float("inf")}, "finite"),
    ],
)
def test_minutes_that_cannot_be_kept_are_refused(tmp_path, keys, named):
    with pytest.raises(UserError, match=f"minutes: .*{named}"):
        config_of(tmp_path, **{"minutes": 1} | keys)


@pytest.mark.slow
def test_more_minutes_train_only_what_is_new_and_the_saved_config_repeats(tmp_path):
    def trained(folder, *words):
        printed = fairtrial(folder, "run", *words, "--cores", 1, "--configfile", saved)
        return int(re.search(r"(\d+) trained now", printed)[1])

    write_table(tmp_path / "t.csv")
    study = RIDGES | {"portfolio": PORTFOLIO[:3], "trials": 2, "minutes": 0.001, "figures": False}
    study["datasets"] = [{"path": str(tmp_path / "t.csv"), "target": "y"}]
    save_config({"output": str(tmp_path / "results"), "studies": {"s": study}})
    saved = tmp_path / "results" / "s" / "config.yaml"
    assert trained(tmp_path, "train") == 2
    assert read_yaml(saved)["studies"]["s"]["members"] == 1

    saved.write_text(saved.read_text().replace("minutes: 0.001", "minutes: 600"))
    assert trained(tmp_path, "tables") == 4
    config = read_yaml(saved)
    assert config["studies"]["s"]["members"] == 3

    # Elsewhere, and with a time that nothing would fit in.
    config["studies"]["s"] |= {"minutes": 0.001, "chosen_for": 0.001}
    (saved := tmp_path / "again.yaml").write_text(yaml.safe_dump(config | {"output": "again"}))
    assert trained(tmp_path, "tables") == 6
    pd.testing.assert_frame_equal(*(runs_without_times(Path(tmp_path, each, "s")) for each in ("results", "again")))
