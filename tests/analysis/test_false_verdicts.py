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
def test_the_docs_have_the_simulations_first_row(simulation):
    rates = simulation["false_verdict_rates"](simulation["SCENARIOS"]["least squares"], simulation["SPLITS"], 1000, 0)
    row = " | ".join(f"{corrected:.1%} ({plain:.1%})" for corrected, plain in rates)
    assert f"| least squares | {row} |" in (PROJECT / "docs" / "statistics.md").read_text()
