import json
import os
import subprocess
import sys

import pytest

from fairtrial.config.schema import Architecture, DatasetEntry, Shared
from fairtrial.errors import UserError
from fairtrial.tables.sources.catalog import BUNDLED_SHAPES, NotInMirror, expand, locate
from fairtrial.tables.sources.listings import proben1_files
from sources_support import origin_of, read
from support import REAL_DATA, needs_real_data

TABLE = "x,y\n1,1\n2,2\n3,3\n"


@pytest.fixture
def mirror(tmp_path):
    for folder in ("openml", "proben1"):
        (tmp_path / folder).mkdir()
    return tmp_path


def test_the_pinned_suites_plan_with_no_data_and_no_network(server, tmp_path):
    entries = expand([DatasetEntry(openml_suite=336), DatasetEntry(openml_suite=337)], server.shared(), tmp_path)
    origins = {entry.name: locate(entry, server.shared(), tmp_path) for entry in entries}
    assert [origin.task for origin in origins.values()] == ["regression"] * 19 + ["classification"] * 16
    assert {"pol-regression", "pol-classification", "house_16H-regression", "abalone"} <= set(origins)
    assert origins["abalone"].identity["openml_task"] == 361280
    assert json.loads(json.dumps(origins["abalone"].identity)) == origins["abalone"].identity
    assert (server.requests, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ({"path": "data/sales.2024.csv.gz"}, "sales.2024"),
        ({"path": "data/sales.csv", "name": "mine"}, "mine"),
        ({"proben1": "cancer1"}, "cancer1"),
        ({"sklearn": "iris"}, "iris"),
        ({"openml_task": 361073}, "pol-regression"),
        ({"openml_task": 5}, "task-5"),
    ],
)
def test_every_entry_gets_a_name(server, tmp_path, source, name):
    assert [entry.name for entry in expand([DatasetEntry(**source)], server.shared(), tmp_path)] == [name]


def test_a_suite_hands_its_architectures_on_and_takes_no_name(server, tmp_path):
    architectures = [Architecture(hidden=[3])]
    entries = expand([DatasetEntry(openml_suite=337, architectures=architectures)], server.shared(), tmp_path)
    assert [entry.architectures for entry in entries] == [architectures] * 16
    with pytest.raises(UserError, match="remove its name"):
        expand([DatasetEntry(openml_suite=337, name="all")], server.shared(), tmp_path)


@pytest.mark.parametrize("name", BUNDLED_SHAPES)
def test_bundled_sets_are_as_announced(server, tmp_path, name):
    origin = origin_of(server.shared(), tmp_path, sklearn=name)
    dataset = read(origin)
    assert (dataset.features.shape, dataset.task) == ((origin.rows, origin.features), origin.task)
    assert len(dataset.classes) == (0 if origin.task == "regression" else len(set(dataset.target)))


def test_a_files_identity_is_its_content_and_options_not_its_place_or_time(server, tmp_path):
    def identity(name, **options):
        return origin_of(server.shared(), tmp_path, path=str(tmp_path / name), **options).identity

    for name in ("a.csv", "b.v2.csv", "a.tsv"):
        (tmp_path / name).write_text(TABLE)
    first, stat = identity("a.csv"), (tmp_path / "a.csv").stat()
    assert first == identity("b.v2.csv")
    assert first not in (identity("a.tsv"), identity("a.csv", target="x"))
    (tmp_path / "a.csv").write_text(TABLE.replace("3,3", "3,4"))
    os.utime(tmp_path / "a.csv", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert identity("a.csv") != first


def test_two_openml_servers_share_neither_files_nor_keys(server, tmp_path):
    addresses = (server.url + "/one", server.url + "/other")
    one, other = (origin_of(Shared(openml_server=address), tmp_path, openml_task=1) for address in addresses)
    assert one.identity != other.identity
    assert one.file != other.file


def test_a_missing_file_gets_a_suggestion(server, tmp_path):
    (tmp_path / "churn.csv").touch()
    with pytest.raises(UserError, match=r"no file .*chrun\.csv.*nearest is 'churn\.csv'"):
        origin_of(server.shared(), tmp_path, path=str(tmp_path / "chrun.csv"))
    with pytest.raises(UserError, match="nearest is 'horse1'"):
        origin_of(server.shared(), tmp_path, proben1="hrose1")


def test_a_mirror_names_and_types_its_tasks_and_is_known_by_content(server, mirror):
    def origin(listed_type, table):
        (mirror / "openml" / "suites.csv").write_text(f"task_id,name,task_type\n361280,shells,{listed_type}\n")
        (mirror / "openml" / "361280.csv").write_text(table)
        return origin_of(shared, mirror, openml_task=361280)

    shared = server.shared(mirror=str(mirror))
    first = origin("classification", TABLE)
    assert (read(first).classes, first.download) == (["1", "2", "3"], None)
    assert "shells" in [entry.name for entry in expand([DatasetEntry(openml_suite=336)], shared, mirror)]
    assert origin("regression", TABLE).identity != first.identity
    assert origin("classification", TABLE + "4,1\n").identity != first.identity


@pytest.mark.parametrize(("source", "name"), [({"proben1": "card1"}, "card1"), ({"openml_task": 361280}, "abalone")])
def test_what_a_mirror_lacks_is_named(server, mirror, source, name):
    with pytest.raises(NotInMirror, match=f"lacks dataset '{name}'.*skip_missing"):
        origin_of(server.shared(mirror=str(mirror)), mirror, **source)


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({"proben1/card1.dt": "altered"}, {"proben1": "card1"}, "not Proben1's card1.*checksum"),
        ({}, {"proben1": "crad1"}, "Proben1 has no file 'crad1'"),
        ({}, {"openml_suite": 9}, "does not list suite 9"),
        ({"openml/1.csv": TABLE, "openml/1.parquet": ""}, {"openml_task": 1}, "in the mirror twice"),
        ({"openml/suites.csv": "id,name\n"}, {"openml_task": 1}, "lacks the columns task_id, task_type"),
        ({"openml/suites.csv": "task_id,name,task_type\nx,a,\n"}, {"openml_task": 1}, "line 2.*whole numbers"),
        ({"openml/suites.csv": "task_id,name,task_type\n1,a,binary\n"}, {"openml_task": 1}, "not 'binary'"),
    ],
)
def test_a_faulty_mirror_is_an_error_that_cannot_be_skipped(server, mirror, files, source, message):
    for name, text in files.items():
        (mirror / name).write_text(text)
    with pytest.raises(UserError, match=message) as caught:
        origin_of(server.shared(mirror=str(mirror)), mirror, **source)
    assert not isinstance(caught.value, NotInMirror)
    assert server.requests == []


def test_a_mirror_must_exist(server, tmp_path):
    with pytest.raises(UserError, match="is not a folder"):
        origin_of(server.shared(mirror=str(tmp_path / "absent")), tmp_path, proben1="card1")


def test_the_catalog_imports_nothing_heavy():
    code = "import sys, fairtrial.tables.sources.catalog; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "openml", "requests"} & set(modules)


@needs_real_data
def test_the_pinned_checksums_are_those_of_all_45_real_files(server, tmp_path):
    assert len(proben1_files()) == 45
    for name, pinned in proben1_files().items():
        origin = origin_of(server.shared(mirror=str(REAL_DATA)), tmp_path, proben1=name)
        assert origin.identity == origin_of(server.shared(), tmp_path, proben1=name).identity
        assert (REAL_DATA / "proben1" / f"{name}.dt").stat().st_size == pinned.size
