import subprocess
import sys

import pytest

import fairtrial as package
from fairtrial.cli.main import COMMANDS
from support import PROJECT
from workflow_support import fairtrial

HEAVY = {"numpy", "pandas", "numba", "scipy", "sklearn", "xgboost", "matplotlib", "snakemake"}


@pytest.mark.parametrize(
    "words", [["--version"], ["--help"], *([command, "--help"] for command in COMMANDS)], ids=" ".join
)
def test_help_imports_nothing_heavy(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fairtrial", *words], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert "fairtrial" in done.stdout
    assert not HEAVY & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--configfile", "absent.yaml"], "Cannot read the config absent.yaml"),
        (["--configfile=wide.yaml"], "Save it as UTF-8"),
        (["--configfile", "train"], "Put the stage 'train' before"),
    ],
)
def test_a_bad_config_file_gets_one_line(tmp_path, words, message):
    (tmp_path / "wide.yaml").write_text("seed: 1", encoding="utf-16")
    (line,) = fairtrial(tmp_path, "run", *words, succeeds=False).splitlines()
    assert message in line


def test_the_public_names_exist():
    assert all(getattr(package, name) for name in package.__all__)


def test_check_passes_a_sound_plug_in_and_names_a_fault(tmp_path):
    source = (PROJECT / "examples" / "hill_climber.py").read_text()
    (tmp_path / "wild.py").write_text(source.replace("self.rng.normal", "np.random.default_rng().normal"))
    assert "Two runs with one seed differ" in fairtrial(tmp_path, "check", "wild.py:HillClimber", succeeds=False)
    printed = fairtrial(PROJECT, "check", "examples/nearest_mean.py:NearestMean", "softness=1e1")
    assert "a model for classification: no problem found" in printed
