"""Which changes in a notebook give an object another digest, and that its pickle opens anywhere."""

import os
import pickle
import subprocess
import sys
from types import ModuleType

import pytest

from fairtrial.store.pickling import Fingerprint, dumps

CELLS = """
import abc, dataclasses, enum, functools, re, typing
import numpy as np
import pandas as pd
from numpy.random import rand
import helpers

RATE, WORDS, TABLE, UNUSED = 0.5, {"a", "b", "c", "d"}, np.array([1.0, 2.0]), 1
PATTERN = re.compile("a+")
PRICES = pd.DataFrame({"key": ["p", "q"], "kind": pd.Categorical(["u", "v"]), "price": [41, 42]}, index=[5, 6])

class Mode(enum.Enum):
    FAST = 1

@dataclasses.dataclass
class Options:
    depth: int = 3

@functools.cache
def cached():
    return 11

def factory(step):
    return lambda x, shift=4: x + step + shift

def late():
    from other import inner
    return inner.VALUE

class Base(abc.ABC, typing.Generic[typing.TypeVar("T")]):
    LIMIT = 9

    @property
    def size(self):
        return 21

    @functools.cached_property
    def noise(self):
        return rand(), PRICES.merge(PRICES).loc[0], PRICES["price"].sum(), repr(PRICES)

    @staticmethod
    def again(n):
        return n and Base.again(n - 1)

class Model(Base):
    def __init__(self, alpha):
        self.alpha, self.add = alpha, functools.partial(factory(7), 13)

    def fit(self):
        words = [word for word in sorted(WORDS) if word in {"a", "b", "x"} or PATTERN.match(word)]
        parts = RATE, TABLE[1], Mode.FAST.value, Options().depth, cached(), helpers.twice(1), self.add()
        return sum(parts) + len(words) + super().LIMIT + self.size + self.again(2) + np.sin(0)

model = Model(0.25)
"""
FILES = {"helpers.py": "SCALE = 2\ndef twice(x):\n    return x * SCALE\n", "other/inner.py": "VALUE = 31\n"}


@pytest.fixture
def run_cells(tmp_path, monkeypatch):
    """Runs text as a notebook would, beside files of the user's own."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "other").mkdir()

    def forget():
        for name in ("helpers", "other", "other.inner"):
            sys.modules.pop(name, None)

    def run(old="", new="", more=""):
        forget()
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new))
        notebook = ModuleType("__main__")
        exec(compile(CELLS.replace(old, new) + more, f"<cell {new}>", "exec"), vars(notebook))
        return vars(notebook)

    yield run
    forget()


def digest_of(names):
    return Fingerprint((names["model"], names["late"])).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.5, {", "0.6, {"),
        ('"c", "d"', '"c", "e"'),
        ("[1.0, 2.0]", "[1.0, 3.0]"),
        ("[1.0, 2.0]", "[1, 2]"),
        ('"a+"', '"b+"'),
        ("[41, 42]", "[41, 43]"),
        ('"q"', '"r"'),
        ('"v"', '"w"'),
        ("[5, 6]", "[6, 5]"),
        ('"kind"', '"sort"'),
        ("FAST = 1", "FAST = 2"),
        ("int = 3", "int = 4"),
        ("return 11", "return 12"),
        ("shift=4", "shift=5"),
        ("x + step", "x - step"),
        ("factory(7)", "factory(8)"),
        ("), 13)", "), 14)"),
        ("LIMIT = 9", "LIMIT = 9.0"),
        ("return 21", "return 22"),
        ("n - 1", "n // 2"),
        ('"x"', '"c"'),
        ("np.sin", "np.cos"),
        ("Model(0.25)", "Model(0.26)"),
        ("SCALE = 2", "SCALE = 3"),
        ("VALUE = 31", "VALUE = 32"),
        ("\nmodel =", "\nhelpers.SCALE = 5\nmodel ="),
    ],
)
def test_whatever_the_object_reaches_is_in_its_digest(run_cells, old, new):
    assert digest_of(run_cells()) != digest_of(run_cells(old, new))


def test_what_it_does_not_reach_is_not(run_cells):
    before = digest_of(run_cells())
    assert digest_of(run_cells("2.0]), 1", "2.0]), 2")) == before
    assert digest_of(run_cells("    def fit(self):", "\n\n    # A comment.\n    def fit(self):")) == before
    used = run_cells(more="for _ in range(20): model.fit(), Model(1).noise")
    dumps(used["model"])
    assert digest_of(used) == before


def test_another_process_gives_the_same_digest_and_opens_the_pickle_without_the_files(run_cells, tmp_path):
    names = run_cells()
    program = CELLS + "from fairtrial.store.pickling import Fingerprint\nprint(Fingerprint((model, late)).digest)"
    options = {"capture_output": True, "check": True, "env": os.environ | {"PYTHONHASHSEED": "7"}}
    assert subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, **options
    ).stdout.decode().strip() == digest_of(names)
    opening = "import pickle, sys; print(pickle.load(sys.stdin.buffer).fit())"
    opened = subprocess.run([sys.executable, "-P", "-c", opening], input=dumps(names["model"]), **options)
    assert float(opened.stdout) == names["model"].fit()


def test_a_pickle_that_comes_back_leaves_the_notebooks_class_alone(run_cells):
    names = run_cells()
    returned, before = pickle.loads(dumps(names["model"])), names["model"].fit()
    names["RATE"] += 1
    assert (names["model"].fit(), returned.fit()) == (before + 1, before)
