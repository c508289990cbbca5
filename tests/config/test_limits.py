"""A config past a limit is refused before anything is built from it, and text stays text."""

import sys

import pytest

from fairtrial.cli.main import main
from fairtrial.config.reading import read_yaml
from fairtrial.workflow import runner
from fairtrial.workflow.studies import load_config
from workflow_support import fairtrial

STUDY = "studies: {s: {kind: models, datasets: [{sklearn: iris}], %s}}"
METHOD = STUDY % "methods: {m: {use: sklearn.linear_model.Ridge, %s}}"
TEN = str(list(range(10)))
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(12))
TOO_MUCH = {
    "grid": (METHOD % f"grid: {{{', '.join(f'p{n}: {TEN}' for n in range(9))}}}", "1,000,000,000"),
    "trials": (STUDY % "trials: 1000000000, methods: {linear: {}}", "trials"),
    "draws": (STUDY % "search: {draws: 1000000000}, methods: {ridge: {space: default}}", "draws"),
    "runs": (STUDY % "trials: 5000, search: {draws: 5000}, methods: {ridge: {space: default}}", "50,000,000"),
    "aliases": (ALIASES, "200,000"),
    "merges": (MERGES, "200,000"),
    "deep": ("a: " + "[" * 5000 + "]" * 5000, "50 levels"),
    "cyclic": ("a: &a {b: *a}", "50 levels"),
    "long": ("#" * 2_000_000, "1,000,000"),
    "name": (STUDY.replace("{s:", "{" + "n" * 290 + ":") % "methods: {linear: {}}", "255"),
    "output": (STUDY % "methods: {linear: {}}" + "\noutput: " + "é" * 200, "255"),
    "date": ("seed: 2020-13-45", "month"),
}


@pytest.mark.parametrize(("text", "cause"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_too_much_is_refused(tmp_path, monkeypatch, capsys, text, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.yaml").write_text(text)
    assert main(["plan", "--configfile", "c.yaml"]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("case", ["runs", "aliases"])
def test_so_it_is_by_snakemake_under_a_cap_on_memory(tmp_path, case):
    text, cause = TOO_MUCH[case]
    (tmp_path / "config.yaml").write_text(text)
    capped = ["sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh", sys.executable, "-m", "fairtrial"]
    printed = fairtrial(tmp_path, "run", "--cores", 1, command=capped, succeeds=False)
    assert cause in printed and "Traceback" not in printed


def test_plan_refuses_a_method_that_run_would(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.yaml").write_text(STUDY % "methods: {linear: {params: {depht: 1}}}")
    assert main(["plan", "--configfile", "c.yaml"]) == 1
    assert "depht" in capsys.readouterr().err


@pytest.mark.parametrize("as_default", [False, True])
def test_quoted_params_stay_text_and_exponents_stay_numbers(tmp_path, monkeypatch, as_default):
    monkeypatch.chdir(tmp_path)
    params = """{a: "1.10", b: '007', c: "true", d: ["no", {e: "null"}], f: 1e-8, g: "1e-8", h: !!str 1e-8, i: 1.10}"""
    (file := tmp_path / "config.yaml").write_text(METHOD % f"params: {params}, grid: {{v: ['1.10', '1.1']}}")
    study = (load_config({}) if as_default else load_config(read_yaml(file), [file])).studies["s"]
    texts = {"a": "1.10", "b": "007", "c": "true", "d": ["no", {"e": "null"}], "h": "1e-8"}
    settings = study.settings("m")
    assert settings["v=1.10"] == texts | {"f": 1e-8, "g": 1e-8, "i": 1.1, "v": "1.10"}
    assert type(settings["v=1.1"]["b"]) is str


def test_only_the_lock_of_a_call_known_to_be_dead_is_cleared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("locks", "fairtrial/call1"):
        (tmp_path / ".snakemake" / folder).mkdir(parents=True)
    (tmp_path / ".snakemake/locks/0.output.lock").touch()
    assert runner.is_locked(), "it may be another workflow's"
    sign = runner.sign_of_life(call := tmp_path / ".snakemake/fairtrial/call1")
    assert runner.is_locked()
    sign.release()
    (call / sign.lock_file).touch()
    (call / "elsewhere.alive").touch()
    assert runner.is_locked()
    (call / "elsewhere.alive").unlink()
    assert not runner.is_locked()
