"""The benchmark's own checks and arithmetic. Nothing here depends on how fast anything runs."""

import json
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
import pytest

from bench import command, mlp_sklearn, modern, timing
from bench.case import OURS, Case, Contender, Figure, Work
from bench.mlp_case import Epochs, prepare_fairtrial


def contender(name, losses, style=""):
    return Contender(name, lambda: lambda: np.array(losses), style)


@pytest.mark.parametrize(("losses", "status"), [([1, 2.01], 0), ([1, 2.03], 1), ([1, np.nan], 1), ([1], 1)])
def test_it_fails_unless_each_peer_reaches_the_same_loss(losses, status, monkeypatch, tmp_path, capsys):
    case = Case("toy", [contender(OURS, [1, 2]), contender("peer", losses)], tolerance=0.01)
    monkeypatch.setattr(command, "WORKS", [Work("work", lambda: [case, replace(case, name="other")], {"peer": 2})])
    monkeypatch.setattr(timing, "_in_turn", lambda runs, repeats: [[1] * repeats, [3] * repeats])
    assert command.main(["toy", "--repeats", "2", "--json", str(tmp_path / "bench.json")]) == status
    assert ("TOO MUCH" in capsys.readouterr().out) == bool(status)
    (written,) = json.loads((tmp_path / "bench.json").read_text())["work"]["cases"]
    assert (written["ratios"], written["entries"][1]["seconds"]) == ({"peer": 3}, [3, 3])


def test_a_peer_is_judged_by_the_median_of_its_fastest_style(monkeypatch):
    case = Case("toy", [contender(OURS, [1]), contender("peer", [1], "a"), contender("peer", [1], "b")], 0)
    samples = iter([[[1, 2, 9], [16, 16, 1], [20, 20, 20]], [[2, 2, 2], [9, 9, 9], [1, 1, 1]]])
    monkeypatch.setattr(timing, "_in_turn", lambda runs, repeats: next(samples))
    work = Work("work", list, {"peer": 1.5}, ahead_in_each=["peer"])
    mean, worst = timing.verdicts(work, [timing.time_case(case, 3) for _ in range(2)])
    assert (mean.value, mean.met, worst.value, worst.met) == (pytest.approx(2), True, 0.5, False)


def test_a_missing_peer_is_named_and_a_broken_one_is_an_error():
    def missing():
        raise ModuleNotFoundError(name="torch")

    case = Case("toy", [contender(OURS, [1]), Contender("PyTorch", missing)], 0)
    assert timing.time_case(case, 1).not_installed == ["PyTorch"]
    case.contenders.append(Contender("typo", partial(import_module, "bench.no_such_peer")))
    with pytest.raises(ModuleNotFoundError):
        timing.time_case(case, 1)


def test_a_word_that_names_no_case_is_refused(capsys):
    with pytest.raises(SystemExit):
        command.main(["mlp", "mpl"])
    assert "no case has 'mpl'" in capsys.readouterr().err


@pytest.mark.parametrize("binary", [False, True])
def test_scikit_learn_does_the_same_work_each_time(binary):
    case = Epochs(600, [3, 5, 5, 1], binary, epochs=5)
    ours, peer = prepare_fairtrial(case), mlp_sklearn.prepare(case)
    for _ in range(2):
        np.testing.assert_allclose(peer(), ours(), rtol=1e-4)


def test_operations_are_those_of_the_matrix_products():
    # Forward 2·(6 + 3), the gradient as many, 2·3 passed back; one validation row goes forward.
    assert Epochs(3, [2, 3, 1], False, epochs=10).operations == 10 * (3 * (18 + 18 + 6) + 18)


def test_measures_are_judged_or_said_to_be_skipped(monkeypatch, tmp_path, capsys):
    figures = [Figure("small", 5, 4, at_most=True), Figure("large", 5, 4), Figure("plain", 5)]
    measures = {"found": lambda mirror: figures, "real": modern.against_real_mlp}
    case = Case("toy", [contender(OURS, [1]), replace(contender("trees", [7, 8]), same_model=False)], 0)
    monkeypatch.setattr(command, "WORKS", [Work("work", lambda: [case], {}, measures=measures)])
    monkeypatch.setattr(timing, "_in_turn", lambda runs, repeats: [[1], [3]])
    assert command.main(["--mirror", str(tmp_path), "--json", str(tmp_path / "bench.json")]) == 0
    written = json.loads((tmp_path / "bench.json").read_text())["work"]
    assert [verdict["met"] for verdict in written["verdicts"]] == [False, True, True]
    assert written["skipped"]["work: real"] in capsys.readouterr().out
