"""The real `openml` client, in its child process, against a server on loopback."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from fairtrial.config.schema import DatasetEntry
from fairtrial.errors import UserError
from fairtrial.tables.sources.catalog import expand, to_download
from fairtrial.tables.sources.openml_download import resolve_suite
from sources_support import (
    API,
    BAD_GATEWAY,
    BUSY,
    HANG,
    NOT_FOUND,
    Reply,
    api_error,
    download,
    example_table,
    files_in,
    origin_of,
    read,
    serving,
)
from support import REAL_DATA, needs_real_data

TASK, DESCRIPTION, PARQUET, ARFF = f"{API}/task/1", f"{API}/data/101", "/data/101.pq", "/data/101.arff"
pytestmark = pytest.mark.usefixtures("waits")


def fetch(server, folder, worker, **settings):
    origin = to_download(DatasetEntry(name="mine", openml_task=1), server.shared(**settings), folder)
    download(origin, worker)
    return read(origin)


def assert_is_the_example(dataset):
    table = example_table()
    assert (dataset.task, dataset.target_name) == ("regression", "count")
    assert np.array_equal(dataset.target, table["count"])
    assert dataset.feature_names == ["label", "x", "colour"]
    assert dataset.levels == [["no", "yes"], None, ["blue", "red"]]
    expected = np.column_stack([table["label"] == "yes", table["x"], table["colour"] == "red"])
    assert np.array_equal(dataset.features, expected, equal_nan=True)


def test_a_task_is_downloaded_once_with_its_own_target(server, worker, tmp_path):
    server.add_task(1)
    assert_is_the_example(fetch(server, tmp_path, worker))
    assert files_in(tmp_path) == ["openml/1.parquet", "openml/checksums/1.sha256"]
    assert ARFF not in server.requests
    assert not any(server.queries), "the user's API key went to another server"
    server.requests.clear()
    assert_is_the_example(fetch(server, tmp_path, worker))
    assert server.requests == []


def test_the_type_of_task_travels_with_the_file(server, worker, tmp_path):
    server.add_task(1, type_id=1, table=example_table().assign(count=[3.0, 20.0, 100.0] * 20))
    fetch(server, tmp_path, worker)
    dataset = read(origin_of(server.shared(mirror=str(tmp_path)), tmp_path, openml_task=1))
    assert (dataset.task, dataset.classes) == ("classification", ["3", "20", "100"])


def test_row_ids_and_ignored_columns_are_left_out(server, worker, tmp_path):
    table = example_table().assign(row=range(60), leak=lambda table: table["count"])
    server.add_task(1, table=table, row_id_attribute="row", ignore_attribute="leak")
    dataset = fetch(server, tmp_path, worker)
    assert_is_the_example(dataset)
    assert set(dataset.left_out) == {"row", "leak"}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("parquet", [NOT_FOUND, Reply(b"PAR1 damaged PAR1"), Reply(bytes(999), manner="cut")])
def test_arff_stands_in_for_parquet_and_gives_the_same_data(server, worker, tmp_path, parquet, sparse):
    server.add_task(1, sparse=sparse)
    server.replies[PARQUET] = [parquet]
    assert_is_the_example(fetch(server, tmp_path, worker))


def test_arff_keeps_fractions_under_integer_and_takes_dates(server, worker, tmp_path):
    lines = [
        "@relation r",
        "@attribute x integer",
        '@attribute day date "yyyy-MM-dd"',
        "@attribute count integer",
        "@data",
    ]
    server.add_task(1, arff="\n".join([*lines, *(f"{n}.7,2020-01-0{1 + n % 2},{n}.9" for n in range(30))]).encode())
    server.replies[PARQUET] = [NOT_FOUND]
    dataset = fetch(server, tmp_path, worker)
    assert (dataset.features[:2, 0].tolist(), dataset.target[:2].tolist()) == ([0.7, 1.7], [0.9, 1.9])
    assert dataset.levels[1] == ["2020-01-01", "2020-01-02"]


@pytest.mark.parametrize("silent", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_arff_stands_in_at_once_where_the_parquet_port_is_closed(server, worker, waits, tmp_path, silent):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if silent:
            port.listen()
        server.add_task(1, parquet_server=f"http://127.0.0.1:{port.getsockname()[1]}")
        assert_is_the_example(fetch(server, tmp_path, worker))
    assert not any(waits)


def test_a_dataset_needs_no_list_of_features_and_a_deactivated_one_gets_a_note(server, worker, tmp_path):
    server.add_task(1, target="label", type_id=1, status="deactivated")
    server.replies[f"{API}/data/features/101"] = [api_error(274)]
    dataset = fetch(server, tmp_path, worker)
    assert dataset.classes == ["no", "yes"]
    assert any("deactivated" in note for note in dataset.notes)


def test_a_damaged_parquet_file_is_not_kept_while_arff_is_down(server, worker, tmp_path):
    server.add_task(1)
    server.fail_first(PARQUET, Reply(b"PAR1 damaged PAR1"))
    server.replies[ARFF] = [BAD_GATEWAY]
    assert_is_the_example(fetch(server, tmp_path, worker))


@pytest.mark.parametrize("path", [TASK, DESCRIPTION])
def test_passing_faults_are_retried(server, worker, waits, tmp_path, path):
    server.add_task(1)
    server.fail_first(path, BUSY, BAD_GATEWAY, Reply(server.replies[path][0].body, manner="cut"))
    assert_is_the_example(fetch(server, tmp_path, worker))
    assert [wait for wait in waits if wait] == [1, 2, 4]


@pytest.mark.slow
def test_the_deadline_ends_a_hanging_parquet_download(server, worker, tmp_path):
    server.add_task(1)
    server.replies[PARQUET] = [HANG]
    assert_is_the_example(fetch(server, tmp_path, worker, download_timeout=3))
    assert server.hung_up.wait(120)


@pytest.mark.parametrize(
    ("replies", "cause", "retried"),
    [
        ({TASK: api_error(151)}, "unknown task", False),
        ({DESCRIPTION: api_error(111)}, "unknown dataset", False),
        ({DESCRIPTION: api_error(112)}, "private dataset", False),
        ({DESCRIPTION: api_error(113)}, "error 113", False),
        ({TASK: api_error(152)}, "error 152", False),
        ({TASK: api_error(153)}, "error 153", False),
        ({TASK: BUSY}, "Database connection error .OpenML error 107", True),
        ({TASK: BAD_GATEWAY}, "error page", True),
        ({TASK: Reply(b"<html><hr>Unavailable</html>", 503)}, "error page.*HTTP 503", True),
        ({DESCRIPTION: Reply(b"not XML")}, "malformed reply", True),
        ({PARQUET: Reply(b"PAR1"), ARFF: Reply(b"@relation other")}, "parquet file is damaged.*MD5 checksum", True),
    ],
)
def test_a_lasting_fault_is_named_and_leaves_no_file(server, worker, waits, tmp_path, replies, cause, retried):
    server.add_task(1)
    server.replies |= {path: [reply] for path, reply in replies.items()}
    with pytest.raises(UserError, match=f"'mine' .OpenML task 1.*{cause}") as refusal:
        fetch(server, tmp_path, worker)
    assert (files_in(tmp_path), any(waits), "again later" in str(refusal.value)) == ([], retried, retried)


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"target": "absent"}, "target 'absent' is not a column"),
        ({"target": "label"}, "'label' is not numeric"),
        ({"type_id": 5}, "neither supervised classification nor regression"),
        ({"type_id": 7}, "neither supervised classification nor regression"),
    ],
)
def test_a_task_that_cannot_be_used_is_refused_at_once(server, worker, waits, tmp_path, task, cause):
    server.add_task(1, **task)
    with pytest.raises(UserError, match=cause):
        fetch(server, tmp_path, worker)
    assert not any(waits)


def test_a_server_that_is_gone_is_named(worker, tmp_path):
    with serving() as server:
        pass
    with pytest.raises(UserError, match=f"{server.url}.*Connection refused"):
        fetch(server, tmp_path, worker)


def test_a_file_damaged_on_disk_is_fetched_again(server, worker, tmp_path):
    server.add_task(1)
    fetch(server, tmp_path, worker)
    example_table().to_parquet(tmp_path / "openml" / "1.parquet")
    assert_is_the_example(fetch(server, tmp_path, worker))


def test_two_downloads_at_once_fetch_the_table_once(server, worker, tmp_path):
    server.add_task(1)
    with ThreadPoolExecutor() as pool:
        for dataset in pool.map(lambda _: fetch(server, tmp_path, worker), range(2)):
            assert_is_the_example(dataset)
    assert server.requests.count(PARQUET) == 1


def test_a_suite_is_resolved_once_and_saved(server, worker, tmp_path):
    server.add_suite(9, [1, 2, 3, 4])
    server.add_task(1, name="twin")
    server.add_task(2, name="twin", target="label", type_id=1)
    server.add_task(3, name='a, "b"')
    server.replies[f"{API}/task/4"] = [api_error(153)]
    server.fail_first(f"{API}/study/9", BUSY)
    members = resolve_suite(9, tmp_path, server.shared(), worker)
    assert [member.task_type for member in members] == ["regression", "classification", "regression", None]

    server.requests.clear()
    assert resolve_suite(9, tmp_path, server.shared(), worker) == members
    entries = expand([DatasetEntry(openml_suite=9)], server.shared(mirror=str(tmp_path)), tmp_path)
    assert [entry.name for entry in entries] == ["twin-1", "twin-2", 'a, "b"', "task-4"]
    assert server.requests == []


@pytest.mark.parametrize(
    ("path", "reply", "cause"),
    [
        (f"{API}/study/9", api_error(601), "unknown suite"),
        (f"{API}/study/9", api_error(602), r"602\)\.$"),
        (TASK, BUSY, "its task 1"),
    ],
)
def test_a_suite_that_fails_is_named_and_not_saved_in_part(server, worker, tmp_path, path, reply, cause):
    server.add_suite(9, [2, 1])
    server.add_task(2)
    server.replies[path] = [reply]
    with pytest.raises(UserError, match=f"suite 9.*{cause}"):
        resolve_suite(9, tmp_path, server.shared(), worker)
    assert files_in(tmp_path) == []


@needs_real_data
def test_replies_recorded_from_openml(server, worker, tmp_path):
    def recorded(name):
        text = (REAL_DATA / "openml-replies" / name).read_text()
        text = text.replace("target_feature>class<", "target_feature>Sex<")  # the recordings are of different datasets
        text = re.sub(r'(?<!xmlns:oml=")https?://[^<\s]*', f"{server.url}/data/recorded.pq", text)
        return [Reply(text.encode())]

    server.replies[TASK] = recorded("task.xml")
    server.replies[f"{API}/data/2"] = recorded("data_description_61.xml")
    server.replies[f"{API}/data/features/61"] = recorded("features.xml")
    server.replies["/data/recorded.pq"] = [Reply(Path(REAL_DATA, "openml-replies", "dataset_30.pq").read_bytes())]
    dataset = fetch(server, tmp_path, worker)
    assert (dataset.task, dataset.features.shape, len(dataset.classes)) == ("classification", (4177, 8), 3)
