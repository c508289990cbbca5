"""Real Snakemake and the real OpenML client, against servers on loopback."""

import shutil

import pandas as pd
import pytest

from sources_support import API, Reply, api_error, serving
from support import REAL_DATA, needs_real_data
from workflow_support import fairtrial, runs_without_times, write_config

pytestmark = pytest.mark.slow


def write_study(folder, server, datasets, **shared):
    study = {"kind": "models", "trials": 2, "preprocessing": ["off"], "datasets": datasets, "methods": {"linear": {}}}
    write_config(folder, {"mine": study}, **server.addresses, **shared)


def test_from_a_suite_to_runs_then_offline_then_from_a_fetched_mirror(tmp_path):
    with serving() as server:
        server.add_suite(9, [1, 2])
        server.add_task(1, name="counts")
        server.add_task(2, name="labels", target="label", type_id=1)
        write_study(tmp_path, server, [{"openml_suite": 9}])
        fairtrial(tmp_path, "run", "tables", "--cores", 2)
        assert server.requests[0] == f"{API}/study/9"
        assert [server.requests.count(f"/data/{data_id}.pq") for data_id in (101, 102)] == [1, 1]
        fairtrial(tmp_path, "fetch", "--to", "mirror")
    runs = runs_without_times(tmp_path / "results" / "mine")
    assert runs[["dataset", "task", "status"]].drop_duplicates().to_numpy().tolist() == [
        ["counts", "regression", "ok"],
        ["labels", "classification", "ok"],
    ]

    shutil.rmtree(tmp_path / "results" / ".store" / "dataset")
    shutil.rmtree(tmp_path / "results" / ".store" / "preprocess")
    assert "6 runs done (6 ok); 2 trained now" in fairtrial(tmp_path, "run", "train", "--config", "trials=3")

    fairtrial(tmp_path, "run", "tables", "--cores", 1, "--config", "mirror=mirror", "output=mirrored")
    mirrored = runs_without_times(tmp_path / "mirrored" / "mine")
    pd.testing.assert_frame_equal(runs.drop(columns="path"), mirrored.drop(columns="path"), check_exact=True)


def test_datasets_that_cannot_be_had_are_named_with_their_causes(server, tmp_path):
    server.add_task(1)
    server.replies[f"{API}/data/101"] = [api_error(112)]
    write_study(tmp_path, server, [{"name": "secret", "openml_task": 1}, {"proben1": "card1"}])
    printed = fairtrial(tmp_path, "run", "data", "--cores", 2, "--keep-going", succeeds=False)
    secret, card = (
        next(line for line in printed.splitlines() if f"Cannot download {what}" in line)
        for what in ("dataset 'secret'", "Proben1's card1")
    )
    assert "private dataset" in secret
    assert "HTTP 404" in card
    assert "Traceback" not in printed


@needs_real_data
def test_a_proben1_file_is_downloaded_and_again_if_it_is_damaged(server, tmp_path):
    content = (REAL_DATA / "proben1" / "glass1.dt").read_bytes()
    server.replies["/proben1/glass/glass1.dt"] = [Reply(content)]
    write_study(tmp_path, server, [{"proben1": "glass1"}])
    assert "2 of 2 runs done (2 ok)" in fairtrial(tmp_path, "run", "train", "--cores", 1)

    store = tmp_path / "results" / ".store"
    (store / "downloads" / "proben1" / "glass1.dt").write_bytes(content[:-9])
    shutil.rmtree(store / "dataset")
    fairtrial(tmp_path, "run", "data", "--cores", 1)
    assert ((store / "downloads" / "proben1" / "glass1.dt").read_bytes(), len(server.requests)) == (content, 2)
