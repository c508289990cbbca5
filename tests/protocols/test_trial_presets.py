import inspect

import pandas as pd
import pytest

from fairtrial.kinds import refuse_method
from fairtrial.optimisers.settings import TrialSettings
from fairtrial.optimisers.study import OPTIMISERS
from fairtrial.workflow.studies import load_config
from optimisers_support import MODERN, built_in, noisy_classes, repeatable_figures, trial
from support import PROJECT, REAL_DATA, needs_real_data
from workflow_support import fairtrial


def preset(name):
    return load_config({"preset": name}).studies[name]


def test_the_published_preset_has_4320_runs_of_default_params():
    study = preset("optimisers-published")
    assert sum(len(entry.architectures) for entry in study.datasets) * len(study.methods) * study.trials == 4320
    assert all(study.settings(name) == {"": {}} for name in study.methods)


def test_the_fair_preset_has_fourteen_optimisers_and_twelve_distinct_problems():
    study = preset("optimisers-fair")
    assert len(study.methods) == 14
    assert len({entry.proben1[:5] for entry in study.datasets}) == 12
    assert [len(entry.architectures) for entry in study.datasets] == [1] * 12


@pytest.mark.parametrize("name", preset("optimisers-fair").methods)
def test_the_fair_preset_has_four_different_settings_and_the_first_is_the_published_one(name):
    def figures(params):
        return str(repeatable_figures(trial(name, params, noisy_classes((300, 50, 50)))))

    runs = [figures(params) for params in preset("optimisers-fair").settings(name).values()]
    assert len(runs) == len(set(runs)) == 4
    assert runs[0] == figures({"batch_size": "full"} if name == "lbfgs" else {})


@pytest.mark.parametrize("name", ["optimisers-fair", "optimisers-modern"])
def test_a_preset_of_equal_work_lets_a_population_spend_all_of_it(name):
    study = preset(name)
    settings = study.model_dump(include=set(TrialSettings.model_fields))
    figures = trial("ga1", data=noisy_classes((300, 20, 20)), cap=None, **settings).figures
    assert figures["stop_epoch"] < study.budget.max_epochs <= figures["total_work"] / (3 * 300 * 43)


def test_the_modern_preset_gives_every_method_as_many_valid_settings():
    study = preset("optimisers-modern")
    for name, method in study.methods.items():
        assert (len(study.settings(name)), len(method.ranges)) == (8, 2)
        for params in study.settings(name).values():
            refuse_method(study, built_in(name), params, built_in=True)


def test_the_manual_names_every_setting_param_and_result():
    manual, outcome = (PROJECT / "docs/optimiser-study.md").read_text(), trial("adam", network=MODERN)
    names = [f"{section}.{key}" for section, keys in TrialSettings().model_dump().items() for key in keys]
    names += [*OPTIMISERS, *outcome.figures, *outcome.details, *outcome.arrays]
    for owner in {owner for name in OPTIMISERS for owner in built_in(name).__mro__}:
        params = inspect.signature(owner.__init__).parameters.values()
        names += [param.name for param in params if param.default is not param.empty]
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.slow
@needs_real_data
def test_prechelts_set_up_gives_his_test_errors(tmp_path):
    fairtrial(tmp_path, "run", "tables", "--cores", 1, "--config", "preset=prechelt-1994", f"mirror={REAL_DATA}")
    ours = pd.read_csv(tmp_path / "results/prechelt-1994/runs.csv").groupby(["dataset", "architecture"])["test_error"]
    published = pd.read_csv(REAL_DATA / "reference/prechelt-1994.csv")
    assert ours.ngroups == len(published)
    for row in published.itertuples():
        errors = ours.get_group((row.dataset, row.hidden))
        assert errors.count() == row.runs
        assert errors.mean() == pytest.approx(row.test_mean, rel=0.03 if row.hidden == "linear" else 0.15), row
