"""Which edits change a method's digest."""

from itertools import count
from pathlib import Path

import pytest

from fairtrial.files import PACKAGE
from fairtrial.models.steps import fit_model
from fairtrial.models.study import MODELS
from fairtrial.optimisers.steps import run_optimiser
from fairtrial.store.code import method_code, portable_target, step_code
from fairtrial.store.remembering import remembered
from fairtrial.store.source import logic_of
from fairtrial.tables.steps import read_sklearn, split_dataset

SOURCE = 'def f(x):\n    """Doc."""\n    return x * 0.5 + len("a")\n'


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("Doc.", "Other.", True),
        ('    """Doc."""\n', "", True),
        ("def f", '"""Module."""\n# comment\n\ndef f', True),
        ("\n", "\r\n", True),
        ('"a"', "'a'", True),
        ("x * 0.5", "(x*.50)", True),
        ("0.5", "0.6", False),
        ('"a"', '"b"', False),
        ("x * 0.5 + len", "x * (0.5 + 1) * len", False),
    ],
)
def test_logic_counts_and_form_does_not(old, new, same):
    assert (logic_of(SOURCE.encode()).digest == logic_of(SOURCE.replace(old, new).encode()).digest) == same


def test_what_is_remembered_is_worked_out_again_for_other_causes_after_damage_and_with_no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRTRIAL_CACHE", str(tmp_path))
    work = count().__next__
    assert [remembered(work, *causes) for causes in ([b"ab", b"c"], [b"a", b"bc"], [b"ab", b"c"])] == [0, 1, 0]
    for entry in tmp_path.glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-1] + b"7")
    assert [remembered(work, b"ab", b"c") for _ in range(2)] == [2, 2]
    monkeypatch.setenv("FAIRTRIAL_CACHE", str(entry))
    assert [remembered(work, b"ab", b"c") for _ in range(2)] == [3, 4]


def test_the_digest_is_the_same_under_every_python():
    """Stored keys hold it, so a change here trains every user's runs again."""
    assert logic_of(SOURCE.encode()).digest == "a016c823c0fd8cfe48e6"


def test_local_imports_of_every_form_are_followed(tmp_path, monkeypatch):
    files = {
        "lib/method.py": "import plain, numpy\nfrom package.inner import x\ndef f():\n    import late, from_cwd\n"
        "importlib.import_module('by_name')\nimport loose.part",
        "lib/plain.py": "import second_hand",
        "lib/second_hand.py": "import plain",
        "lib/late.py": "",
        "lib/by_name.py": "",
        "lib/loose/part.py": "",
        "lib/package/__init__.py": "",
        "lib/package/inner.py": "from . import sibling\nfrom .deep.most import y",
        "lib/package/sibling.py": "",
        "lib/package/deep/__init__.py": "",
        "lib/package/deep/most.py": "from ..cousin import z",
        "lib/package/cousin.py": "",
        "from_cwd.py": "",
        "tables/weights.txt": "1 2",
    }
    for name, text in (files | {"lib/unused.py": "", "lib/package/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    code = method_code("lib/method.py:Method", ["tables"])
    assert set(code.files) == {str(tmp_path / name) for name in files}
    assert list(code.libraries) == ["numpy"]


def test_files_of_one_name_are_told_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def digest(train, test):
        for name, text in {"train/x.csv": train, "test/x.csv": test, "m.py": "", ".snakemake/log": train}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        code = method_code("m.py:M", ["."])
        assert len(code.files) == 3
        return code.digest

    assert digest("1", "2") != digest("2", "1")
    for package in (tmp_path / "pkg", tmp_path / "pkg" / "a"):
        package.mkdir()
        (package / "__init__.py").touch()
    assert portable_target(f"{tmp_path}/pkg/a/model.py:M") == "pkg/a/model.py:M"


def test_a_library_counts_with_its_requirements():
    assert {"scikit-learn", "scipy", "numpy"} <= set(method_code("sklearn.svm.SVR", []).libraries)


def test_no_run_depends_on_statistics_plots_or_another_family():
    def folders(code):
        return {path.removeprefix(f"{PACKAGE}/").split("/")[0] for path in code.files}

    for step in (fit_model, run_optimiser):
        assert not folders(step_code(step)) & {"analysis", "report", "stats", "cli", "workflow"}
        assert not any("scoring" in path or "/report/" in path for path in step_code(step).files)
    assert "kernels" not in folders(step_code(fit_model))
    assert "kernels" in folders(method_code(MODELS["mlp"]["regression"], []))
    assert not any("xgboost" in name for name in step_code(fit_model).libraries)


def test_a_step_counts_what_it_imports_and_not_what_its_neighbours_do():
    assert {Path(path).name for path in step_code(read_sklearn).files} >= {"steps.py", "bundled.py"}
    assert not any(path.endswith("splitters.py") for path in step_code(read_sklearn).files)
    assert any(path.endswith("dealing.py") for path in step_code(split_dataset).files)
