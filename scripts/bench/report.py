"""The benchmarks' tables, and what they were measured on."""

import contextlib
import importlib.metadata
import platform
import re
from pathlib import Path

from rich import box
from rich.table import Column, Table

from bench.timing import Timing, Verdict
from fairtrial.kernels.compiling import target_cpu
from fairtrial.kernels.vectors import LANES

PACKAGES = "fairtrial", "numba", "numpy", "scikit-learn", "torch", "jax", "xgboost", "xgboost-cpu", "pytabkit"


def machine() -> dict[str, str]:
    facts = {"cpu": platform.processor(), "kernels": f"{target_cpu()[1]}, {LANES} lanes"}
    with contextlib.suppress(OSError, IndexError):
        facts["cpu"] = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    facts["python"] = platform.python_version()
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            facts[package] = importlib.metadata.version(package)
    return facts


def timing_table(title: str, timings: list[Timing]) -> Table:
    numbers = (Column(name, justify="right") for name in ("median ms", "÷ fairtrial", "loss differs by"))
    table = Table("case", "contender", *numbers, title=title, box=box.SIMPLE)
    for timing in timings:
        ours = timing.entries[0]
        table.add_row(timing.case, ours.name, f"{ours.median * 1000:.1f}")
        for entry in timing.entries[1:]:
            figures = f"{entry.median * 1000:.1f}", f"{entry.median / ours.median:.2f}"
            difference = "" if entry.difference is None else f"{entry.difference:.1e}"
            difference += "" if entry.same_loss else " TOO MUCH"
            table.add_row("", f"{entry.name}, {entry.style}" if entry.style else entry.name, *figures, difference)
        for name in timing.not_installed:
            table.add_row("", f"{name} is not installed")
    return table


def verdict_table(verdicts: list[Verdict]) -> Table:
    table = Table("figure", Column("reached", justify="right"), Column("target", justify="right"), "", box=box.SIMPLE)
    for verdict in verdicts:
        target = () if verdict.target is None else (f"{verdict.target:.3g}", "met" if verdict.met else "MISSED")
        table.add_row(verdict.figure, f"{verdict.value:.4g}", *target)
    return table
