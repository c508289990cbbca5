import argparse

import pytest
import yaml

from fairtrial.cli import fetch
from sources_support import API, api_error, files_in, origin_of, read

pytestmark = pytest.mark.usefixtures("waits")


def write_config(folder, server, datasets, **top):
    study = {"kind": "models", "trials": 1, "datasets": datasets, "methods": {"linear": {}}}
    path = folder / "mine.yaml"
    path.write_text(yaml.safe_dump({**server.addresses, **top, "studies": {"mine": study}}))
    return str(path)


def run_fetch(config, folder, *more):
    parser = argparse.ArgumentParser()
    fetch.add_arguments(parser)
    return fetch.run(parser.parse_args(["--configfile", config, "--to", str(folder), *more]))


def test_fetch_goes_on_past_failures_and_builds_a_mirror(server, tiny, tmp_path, capsys):
    server.add_suite(9, [1, 2])
    server.add_task(1, name="counts")
    server.add_task(2, name="secret")
    server.replies[f"{API}/data/102"] = [api_error(112)]
    server.replies[f"{API}/study/8"] = [api_error(601)]
    datasets = [{"openml_suite": 8}, {"openml_suite": 9}, {"proben1": "card1"}, {"proben1": "tiny1"}]
    mirror = tmp_path / "mirror"
    config = write_config(tmp_path, server, [*datasets, {"sklearn": "iris"}], mirror=str(mirror))

    assert run_fetch(config, mirror) == 1
    _, suite, card, private = capsys.readouterr().err.splitlines()
    assert "suite 8" in suite and "unknown suite" in suite
    assert "card1" in card and "HTTP 404" in card
    assert "task 2" in private and "private dataset" in private
    assert files_in(mirror) == [
        "openml/1.parquet",
        "openml/checksums/1.sha256",
        "openml/suites.csv",
        "proben1/tiny1.dt",
    ]
    assert read(origin_of(server.shared(mirror=str(mirror)), tmp_path, openml_task=1)).target_name == "count"

    server.requests.clear()
    config = write_config(tmp_path, server, datasets[1:])
    (mirror / "proben1" / "tiny1.dt").write_text("damaged")
    assert run_fetch(config, mirror, "--config", "only_datasets=[counts,tiny1]") == 0
    assert {"counts: already there", "tiny1: downloaded"} <= set(capsys.readouterr().out.splitlines())
    assert [path.read_text() for path in mirror.glob("proben1/tiny1-*")] == ["damaged"]
    assert server.requests == ["/proben1/tiny/tiny1.dt"]


def test_fetch_copies_what_the_configs_mirror_has(server, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "openml").mkdir(parents=True)
    (old / "openml" / "suites.csv").write_text("suite,task_id,name,task_type\n9,1,grades,classification\n")
    (old / "openml" / "1.csv").write_text("x,y\n1,1\n2,2\n3,3\n")
    config = write_config(tmp_path, server, [{"openml_suite": 9}], mirror=str(old))
    assert [run_fetch(config, new), run_fetch(config, new)] == [0, 0]
    assert read(origin_of(server.shared(mirror=str(new)), tmp_path, openml_suite=9)).classes == ["1", "2", "3"]
    assert (files_in(new), server.requests) == (files_in(old), [])


def test_fetch_says_when_there_is_nothing_to_do(server, tmp_path, capsys):
    assert run_fetch(write_config(tmp_path, server, [{"sklearn": "iris"}]), tmp_path / "mirror") == 0
    assert "Nothing to fetch" in capsys.readouterr().out
