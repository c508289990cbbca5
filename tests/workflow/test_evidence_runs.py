"""Whole studies whose test the evidence chooses."""

import numpy as np
import pandas as pd
import pytest

import fairtrial as ft
from fairtrial.workflow.survey import survey
from fairtrial.workflow.tasks import DesignTask
from simulate.designs import drift, idle_dates, patients, stores
from workflow_support import built_once, fairtrial, plan_of, write_config

pytestmark = pytest.mark.slow

KNN = {"use": "sklearn.neighbors.KNeighborsClassifier"}
RIDGE = {"ridge": {"space": None}}


def study_of(name, methods, trials=5, **keys):
    methods = dict.fromkeys(["ridge", "forest", "lightgbm", "xgboost", "modern-mlp"]) | methods
    datasets = [{"path": f"{name}.csv", "target": "y", **keys}]
    return {
        "preset": "models-strong",
        "trials": trials,
        "datasets": datasets,
        "methods": methods,
    }


def studies(trials=5):
    return {
        "patients": study_of("patients", {"knn": KNN}),
        "overruled": study_of("patients", {"knn": KNN}, independent=True),
        "stores": study_of("stores", RIDGE),
        "given": study_of("stores", RIDGE, time="date", panel="store_id", catch_up=True),
        "idle": study_of("idle_dates", RIDGE, trials),
        "race": {
            "preset": "optimisers-fair",
            "trials": 2,
            "budget": {"max_epochs": 20},
            "only": ["irprop-plus"],
            "datasets": [{"path": "drift.csv", "target": "y"}],
        },
        "article": {
            "preset": "models-published",
            "only": ["linear"],
            "preprocessing": ["off"],
            "datasets": [{"path": "drift.csv", "target": "y"}],
        },
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory, worker_id):
    def build(folder):
        for world in (patients, stores, idle_dates, drift):
            world(np.random.default_rng(0)).to_csv(folder / f"{world.__name__}.csv", index=False)
        write_config(folder, studies())
        fairtrial(folder, "run", "tables")

    return built_once(tmp_path_factory, worker_id, "evidence", build)


def result(folder, name):
    return ft.load_study(folder / "results" / name)


def design(folder, name):
    return pd.read_csv(folder / "results" / name / "audit.csv")["design"].item()


def test_patients_with_unrelated_labels_score_as_chance_unless_the_user_overrules(folder):
    chosen, overruled = result(folder, "patients"), result(folder, "overruled")
    assert chosen.summary.set_index("method")["mean"]["knn"] == pytest.approx(0.5, abs=0.12)
    assert chosen.findings.loc[0, ["kind", "column"]].tolist() == ["test", "patient_id"]
    assert "--independent" in chosen.findings.loc[0, "finding"]
    assert overruled.summary.set_index("method")["mean"]["knn"] > 0.9
    assert not {"test", "subject", "dates"} & set(overruled.findings["kind"])


def test_a_chosen_design_is_the_given_one_and_shares_its_runs(folder):
    chosen, given = (pd.read_csv(folder / "results" / name / "runs.csv") for name in ("stores", "given"))
    assert (design(folder, "stores"), list(chosen["path"])) == ("time", list(given["path"]))
    assert "store_id" in result(folder, "stores").refit("ridge").feature_names_in_


def test_idle_dates_keep_their_folds_and_their_runs_and_raise_no_alarm(folder):
    assert design(folder, "idle") == "folds"
    assert not {"test", "dates"} & set(result(folder, "idle").findings["kind"])
    before = set(plan_of(folder).studies["idle"].runs)
    assert before < set(plan_of(folder, studies=studies(trials=10)).studies["idle"].runs)


def test_only_the_published_presets_keep_their_splits(folder):
    assert (design(folder, "race"), design(folder, "article")) == ("time", "random")


def test_the_evidence_is_weighed_once(folder):

    plan = plan_of(folder)
    assert len(tasks := plan.of(DesignTask)) == 4
    assert all(task.chosen and task.is_stored() for task in tasks)
    assert not survey(plan).to_train
