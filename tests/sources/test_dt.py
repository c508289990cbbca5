import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fairtrial.errors import UserError
from fairtrial.tables.formats.dt import read_dt
from support import REAL_DATA, needs_real_data

GOOD = """bool_in=1
real_in=1
bool_out=2
real_out=0
training_examples=2
validation_examples=1
test_examples=1
0 0.5 1 0
1 .25\t0 1
0   -1e-1 0 1
1 1 1 0
"""


def read(folder, content):
    path = folder / "example.dt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dt(str(path))


def dt_text(rows, outputs, kind="bool"):
    header = {"bool_in": 0, "real_in": len(rows[0]) - outputs, "bool_out": 0, "real_out": 0, f"{kind}_out": outputs}
    header |= {"training_examples": len(rows), "validation_examples": 0, "test_examples": 0}
    return "\n".join([*(f"{key}={value}" for key, value in header.items()), *(" ".join(map(str, r)) for r in rows)])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n\n"])
def test_any_line_end_and_byte_order_mark(tmp_path, encoding, line_end):
    dataset = read(tmp_path, GOOD.replace("\n", line_end).encode(encoding))
    assert dataset.features.tolist() == [[0, 0.5], [1, 0.25], [0, -0.1], [1, 1]]
    assert dataset.outputs.tolist() == [[1, 0], [0, 1], [0, 1], [1, 0]]
    assert (dataset.task, dataset.target.tolist(), dataset.counts) == ("classification", [0, 1, 1, 0], [2, 1, 1])


@pytest.mark.parametrize(
    ("outputs", "kind", "task", "target", "note"),
    [
        ([[0], [1]], "bool", "classification", [0, 1], None),
        ([[0, 1], [1, 0]], "real", "classification", [1, 0], None),
        ([[0.1], [0.9]], "bool", "regression", [0.1, 0.9], "declares boolean"),
        ([[1, 1], [0, 1]], "bool", "regression", [1, 0], "do not code classes"),
        ([[0.2, 7], [0.4, 8]], "real", "regression", [0.2, 0.4], "predicts the first"),
    ],
)
def test_the_values_decide_the_task(tmp_path, outputs, kind, task, target, note):
    dataset = read(tmp_path, dt_text([[5, *row] for row in outputs], len(outputs[0]), kind))
    assert (dataset.task, dataset.target.tolist()) == (task, target)
    assert note in " ".join(dataset.notes) if note else not dataset.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lacks bool_in"),
        ("a,b\n1,2\n", "seven key=value lines"),
        (b"\x89PNG\xff\x00", "not plain text"),
        (GOOD.replace("real_out=0\n", ""), "lacks real_out"),
        (GOOD.replace("real_out", "rael_out"), "line 4: 'rael_out'"),
        (GOOD.replace("real_out", "real_in"), "line 4: real_in is given twice"),
        (GOOD.replace("real_out=0", "real_out=-1"), "whole number, not '-1'"),
        (GOOD.replace("bool_out=2", "bool_out=0"), "0 outputs"),
        (GOOD[: GOOD.index("0 0.5")], "no examples"),
        (GOOD.removesuffix("1 1 1 0\n"), "holds 3 examples, but its header promises 2 . 1 . 1 = 4"),
        (GOOD + "1 1 1 0\n", "holds 5 examples"),
        (GOOD[:-3], "line 11: 3 values"),
        (GOOD.replace(".25", "?"), "line 9: '.' is not a finite number"),
        (GOOD.replace(".25", "nan"), "line 9: 'nan'"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"example\.dt.*{message}"):
        read(tmp_path, content)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(arrays(float, st.tuples(st.integers(1, 6), st.integers(3, 6)), elements=st.floats(-1e300, 1e300)))
def test_values_are_read_exactly(tmp_path_factory, values):
    dataset = read(tmp_path_factory.mktemp("dt"), dt_text(values.tolist(), 2, "real"))
    assert np.array_equal(np.hstack([dataset.features, dataset.outputs]), values)


@needs_real_data
def test_every_proben1_problem_has_its_published_shape_and_task():
    with (REAL_DATA / "proben1" / "MANIFEST.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if row["file"].endswith("1.dt")]
    assert len(rows) == 15
    for row in rows:
        path = REAL_DATA / "proben1" / row["file"]
        dataset = read_dt(str(path))
        assert np.array_equal(np.hstack([dataset.features, dataset.outputs]), np.loadtxt(path, skiprows=7))
        assert dataset.features.shape == (int(row["rows"]), int(row["bool_in"]) + int(row["real_in"]))
        assert (dataset.task == "regression") == (path.stem in ("building1", "flare1", "hearta1", "heartac1"))
