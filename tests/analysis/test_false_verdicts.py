"""The simulation behind the rates of false verdicts in docs/statistics.md."""

import runpy

import pytest

from support import PROJECT


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(PROJECT / "scripts" / "simulate_false_verdicts.py"))


def test_the_correction_removes_most_false_verdicts(simulation):
    ((corrected, plain),) = simulation["false_verdict_rates"](simulation["SCENARIOS"]["least squares"], (10,), 200, 0)
    assert corrected < 0.1
    assert plain > 0.2


@pytest.mark.slow
def test_the_docs_have_what_the_script_prints(simulation, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["simulate_false_verdicts.py"])
    simulation["main"]()
    assert capsys.readouterr().out in (PROJECT / "docs" / "statistics.md").read_text()
