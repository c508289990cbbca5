"""No call costs the user a file or an earlier study."""

import random
import shutil
import sys
import zlib
from pathlib import Path

import joblib
import pandas as pd
import pytest

import fairtrial
from fairtrial.cli.main import main
from fairtrial.cli.refit import _is_model
from fairtrial.config.reading import read_yaml
from fairtrial.files import write_text
from fairtrial.store.folders import claiming
from fairtrial.store.layout import Stamp
from fairtrial.store.ledger import Ledger
from fairtrial.workflow.session import make_way
from support import PROJECT
from workflow_support import fairtrial as command
from workflow_support import plan_of, write_config, write_table

RELEASE = PROJECT / "tests" / "releases" / "2"
RUN = f"runs/t/off/linear/0-{'a' * 20}.npz"
QUICK = ["--target", "y", "--methods", "linear", "--trials", 2, "--cores", 1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def claim(*entries, config_files=None):
    """How many studies have been moved aside so far."""
    entries = [{"path": entry} if isinstance(entry, str) else entry for entry in entries]
    with claiming(Path("results/s"), entries, config_files):
        write_text(Path("results/s", RUN), "a run")
    return len(list(Path("results").glob("s-*")))


@pytest.mark.parametrize(
    ("before", "after", "is_other"),
    [
        (["jan/t.csv"], ["feb/t.csv"], True),
        (["jan/t.csv"], ["u.csv"], True),
        (["jan/t.csv", "u.csv"], ["feb/t.csv", "u.csv"], True),
        (["u.csv"], [{"path": "u.csv", "target": "b"}], True),
        ([{"path": "u.csv", "test": "jan/t.csv"}], [{"path": "u.csv", "test": "feb/t.csv"}], True),
        ([{"path": "u.csv", "test": "jan/t.csv"}], [{"path": "feb/t.csv", "test": "jan/t.csv"}], True),
        ([{"path": "u.csv", "test": "jan/t.csv"}], ["jan/t.csv"], True),
        ([{"path": "u.csv", "test": "jan/t.csv"}], [{"path": "u.csv", "test": "jan/t.csv", "name": "v"}], False),
        ([{"path": "u.csv", "test": "jan/t.csv"}], [{"path": "u.csv", "test": "feb/t.csv", "name": "v"}], True),
        ([{"sklearn": "iris"}], ["u.csv"], True),
        (["jan/t.csv"], ["feb/../jan/t.csv"], False),
        (["jan/t.csv"], ["copy/t.csv"], False),
        (["u.csv"], ["u.csv", "jan/t.csv"], False),
        (["u.csv", {"sklearn": "iris"}], [{"sklearn": "iris"}], False),
    ],
)
def test_which_tables_make_another_study(before, after, is_other):
    for name, text in {"jan/t.csv": "1", "feb/t.csv": "2", "u.csv": "3", "copy/t.csv": "1"}.items():
        write_text(Path(name), text)
    assert (claim(*before), claim(*after)) == (0, is_other)


def test_a_file_with_edited_rows_is_a_rerun_also_in_a_project_that_moved(folder, monkeypatch):
    write_text(Path("here/t.csv"), "1")
    monkeypatch.chdir("here")
    claim("t.csv")
    monkeypatch.chdir(shutil.move(folder / "here", folder / "there"))
    write_text(Path("t.csv"), "2")
    assert claim("t.csv") == 0


def test_the_users_files_stay_when_a_study_moves_and_a_refused_call_moves_nothing():
    own = {"jan.csv": b"1", "feb.csv": b"2", "data/raw.npz": b"3", "config.yaml": b"seed: 1"}
    for name, content in own.items():
        write_text(Path("results/s", name), content.decode())
    with pytest.raises(fairtrial.UserError, match=r"config\.yaml"):
        claim("results/s/jan.csv")
    claim("results/s/jan.csv", config_files=[])
    before = contents("results")
    with pytest.raises(fairtrial.UserError, match="no rows"), claiming(Path("results/s"), [{"path": "x.csv"}], []):
        raise fairtrial.UserError("no rows")
    assert contents("results") == before
    assert claim("results/s/feb.csv", config_files=[]) == 1
    assert own.items() <= contents("results/s").items()
    assert own.keys().isdisjoint(contents("results/s-earlier-1"))


def test_a_releases_study_is_moved_whole_and_its_result_follows():
    study = shutil.copytree(RELEASE / "results" / "frame", Path("results/frame"))
    result, before = fairtrial.load_study(study), contents(study)
    with claiming(study, read_yaml(study / "config.yaml")["studies"]["frame"]["datasets"]):
        assert result.folder == study.absolute()
    with claiming(study, [{"path": "other.csv"}]):
        assert result.folder == Path("results/frame-earlier-1").absolute()
    del before["config.yaml"]
    assert before.items() <= contents(result.folder).items()
    (entry,) = read_yaml(result.folder / "config.yaml")["studies"][result.folder.name]["datasets"]
    assert Path(entry["path"]).is_file()


@pytest.mark.parametrize("seed", range(5))
def test_no_order_of_jobs_crashes_and_edits_loses_what_the_user_wrote(folder, seed):
    rng, names, users = random.Random(seed), ["a.csv", "b.csv", "figures/c.png", "figures/d.png"], set()
    stamp = Stamp(folder / ".stamps" / "tables.json")
    for step in range(40):
        if rng.random() < 0.2:
            if not (path := folder / rng.choice(names)).exists() or path.read_bytes() not in users:
                users.add(write_text(path, f"the user's {step}").read_bytes())
            continue
        try:
            with Ledger(folder).journalling(stamp.journal):
                made = [write_text(folder / name, f"step {step}") for name in rng.sample(names, 2)]
            if rng.random() < 0.7:
                stamp.write("source", made, {})
        except fairtrial.UserError as error:
            assert Path(str(error).split()[0]).read_bytes() in users, "none of its own files is refused"
    assert users
    assert users <= set(contents(folder).values())


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_predict_replaces_only_predictions(name):
    def predict(model, *more):
        return main(["predict", str(RELEASE / "models" / model), str(RELEASE / "new.csv"), "--to", name, *more])

    assert [predict(model) for model in ("models-kinds-linear.joblib", *["models-prices-linear.joblib"] * 2)] == [0] * 3
    predictions = Path(name).read_bytes()
    for table in (pd.read_csv(RELEASE / "table.csv"), pd.DataFrame({"prediction": [1], "checked by": ["me"]})):
        table.to_csv(name, index=False) if name.endswith("csv") else table.to_parquet(name)
        own = Path(name).read_bytes()
        assert (predict("models-prices-linear.joblib"), Path(name).read_bytes()) == (1, own)
    assert (predict("models-prices-linear.joblib", "--overwrite"), Path(name).read_bytes()) == (0, predictions)


def test_what_a_viewer_leaves_among_the_figures_blocks_no_run(folder):
    write_table("t.csv")
    write_config(folder, {"s": {"preset": "models-fair", "datasets": [{"path": "t.csv", "target": "y"}]}})
    tasks = plan_of(folder).tasks.values()
    for name in (".ipynb_checkpoints/x.png", "Thumbs.db"):
        write_text(Path("results/s/figures/t", name), "litter")
    make_way(tasks)
    write_text(Path("results/s/figures/t/mine.png"), "mine")
    with pytest.raises(fairtrial.UserError, match=r"mine\.png"):
        make_way(tasks)


def test_a_releases_models_are_known_as_models():
    for path in RELEASE.glob("models/*.joblib"):
        Path("model").write_bytes(zlib.decompress(path.read_bytes()))  # as `refit` wrote it
        assert _is_model(Path("model"))
    joblib.dump({"mine": "fairtrial RefittedClassifier"}, "model")
    assert not _is_model(Path("model"))


def test_prune_spares_files_that_only_look_like_its_own(folder):
    write_table("t.csv")
    write_config(folder, {"s": {"preset": "models-fair", "datasets": [{"path": "t.csv", "target": "y"}]}}, output=".")
    own = [write_text(Path(name), "mine") for name in (f"other/data/{'a' * 20}.npz", "other/.film.partial")]
    unused = write_text(Path("s", RUN), "a run")
    assert main(["prune", "--delete"]) == 0
    assert [path.exists() for path in (*own, unused)] == [True, True, False]


@pytest.mark.slow
def test_a_study_among_the_users_files(folder):
    """Through the command, plain Snakemake and `refit`."""
    (survey := folder / "survey").mkdir()
    write_table(survey / "summary.csv")
    (survey / "tuning.csv").write_text("my,own\n")
    own = contents(survey)
    compare = ["compare", "--name", "survey", "--output", ".", *QUICK]
    assert "summary.csv" in command(folder, *compare, "survey/summary.csv", succeeds=False)
    assert contents(survey) == own

    study = {"kind": "models", "trials": 2, "figures": False, "preprocessing": "off", "methods": {"linear": {}}}
    shutil.copy(survey / "summary.csv", "t.csv")
    write_config(folder, {"survey": study | {"datasets": [{"path": "t.csv", "target": "y"}]}}, output=".")
    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", PROJECT / "Snakefile"]
    assert "summary.csv" in command(folder, "tables", "-c1", command=snakemake, succeeds=False)
    assert contents(survey) == own
    command(folder, "run", "tables", "-c1", "--overwrite")
    assert "mean" in pd.read_csv(survey / "summary.csv")
    assert (survey / "tuning.csv").read_text() == "my,own\n", "this study has no such table"

    refit = ["refit", "survey", "--method", "linear", "--to"]
    assert (main([*refit, "t.csv"]), Path("t.csv").read_bytes()) == (1, own["summary.csv"])
    assert main([*refit, "t.csv", "--overwrite"]) == 0
    assert _is_model(Path("t.csv"))


@pytest.mark.slow
def test_another_file_of_one_name_moves_the_earlier_study_aside(folder):
    for seed, month in enumerate(["jan", "feb"]):
        Path(month).mkdir()
        write_table(f"{month}/data.csv", seed=seed)
    keys = {"preset": "models-fair", "preprocessing": "off", "figures": False, "trials": 2, "cores": 1}
    january = fairtrial.compare("jan/data.csv", "y", methods=["linear"], **keys)
    before = contents(january.folder)
    printed = command(folder, "compare", "feb/data.csv", *QUICK)
    assert str(january.folder.relative_to(folder)) in printed
    assert main(["prune", "--delete", "--configfile", "results/data/config.yaml"]) == 0
    after = contents(january.folder)
    assert {name for name in before | after if before.get(name) != after.get(name)} == {"config.yaml"}
    assert "jan/data.csv" in after["config.yaml"].decode()
    assert not fairtrial.load_study("results/data").summary.equals(january.summary)
