import pandas as pd
import pytest
import yaml

from fairtrial.cli.main import main
from fairtrial.config.building import save_config
from workflow_support import config_from_flags, fairtrial, write_table

EITHER_TASK = """
import numpy as np

class Echo:
    def fit(self, x, y):
        self.first = y[0]

    def predict(self, x):
        return np.full(len(x), self.first)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "prices.csv")
    return tmp_path


@pytest.mark.slow
def test_from_two_files_to_verdicts_and_an_editable_config(folder):
    write_table(folder / "a:b.csv", classes=3).rename(columns={"y": "kind: wide"}).to_csv(
        folder / "a:b.csv", index=False
    )
    pd.read_csv(folder / "prices.csv").to_csv(folder / "prices.csv", index_label="id")
    (folder / "echo.py").write_text(EITHER_TASK)
    words = ["compare", "prices.csv", "a:b.csv:kind: wide", "--target", "Y", "--trials", 2, "--output", "out put"]
    printed = fairtrial(folder, *words, "--methods", "linear,other=echo.py:Echo")
    study = folder / "out put" / "prices"
    assert "prices: regression of 'y'" in printed
    assert "train_run" not in printed, "Snakemake's job table"
    assert set(pd.read_csv(study / "verdicts.csv")["dataset"]) == {"prices", "a:b"}
    assert (study / "report.html").is_file()
    again = fairtrial(folder, "run", "--configfile", study / "config.yaml")
    assert "; 0 trained now" in again
    assert len(pd.read_csv(study / "audit_findings.csv").query("kind == 'reading' and column == 'id'")) == 1
    assert all("Left out 'id'" in " ".join(each.split()) for each in (printed, again))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.csv:y"], "absent.csv"),
        (["prices.csv:yy"], "'y'"),
        (["prices.csv:y", "prices.csv:y"], "given twice"),
        (["prices.csv:y", "--methods", "xgbost"], "'xgboost'"),
        (["prices.csv:y", "--trials", "0"], "trials"),
        (["few.csv:y"], "rows"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(folder, capsys, words, message):
    write_table(folder / "few.csv", rows=4)
    assert main(["compare", *words]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (folder / "results").exists()


def test_datasets_of_one_stem_are_told_apart(folder):
    def names(*words):
        return [entry["name"] for entry in next(iter(config_from_flags(*words)["studies"].values()))["datasets"]]

    assert names("prices.csv:a", "prices.csv:b", "other.csv.gz") == ["prices a", "prices b", "other"]
    assert names("2023/t.csv:y", "2024/t.csv:y") == ["2023/t.csv", "2024/t.csv"]


def test_an_edited_config_is_set_aside(folder):
    def save(seed):
        return save_config({"output": ".", "seed": seed, "studies": {"s": {}}})

    save(0)
    path = save(1)
    assert not list(folder.glob("s/config-*"))
    edited = path.read_text().replace("seed: 1", "seed: 2")
    path.write_text(edited)
    save(3)
    assert [aside.read_text() for aside in folder.glob("s/config-*")] == [edited]
    assert yaml.safe_load(path.read_text())["seed"] == 3
