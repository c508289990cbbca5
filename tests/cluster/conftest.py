"""A real SLURM from scripts/slurm-sandbox, for the tests that ask for `slurm`."""

import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import PROJECT
from workflow_support import FAIRTRIAL, fairtrial

SANDBOX = PROJECT / "scripts" / "slurm-sandbox"
OPTIONS = ["--slurm-status-command", "squeue", "--cores", 2]  # the sandbox has no accounting
# The plugin waits 10 s longer after each look at the queue, and has no option against it.
IMPATIENCE = """
import os
if "SLURM_JOB_ID" not in os.environ:
    import asyncio
    asyncio.sleep = lambda seconds, sleep=asyncio.sleep: sleep(min(seconds, 1))
"""
JOB_FIELDS = {"id": "%i", "state": "%T", "cpus": "%C", "memory": "%m", "limit": "%l", "comment": "%k"}
JOB_FIELDS |= {"account": "%a", "partition": "%P", "node": "%N"}


class Slurm:
    def __init__(self, folder):
        self.prefix = [SANDBOX, "run", folder]
        Path(folder, "sitecustomize.py").write_text(IMPATIENCE)
        path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
        self.env = {"PYTHONPATH": path, "no_proxy": "*"}

    def command(self, *words):
        return subprocess.run([*self.prefix, *words], check=True, stdout=subprocess.PIPE, text=True).stdout

    def fairtrial(self, folder, *words, succeeds=True, **stand_ins):
        """`fairtrial run --profile slurm`. `stand_ins` are shell scripts, for commands that need accounting."""
        commands = Path(folder, "stand-ins")
        commands.mkdir(exist_ok=True)
        for name, script in stand_ins.items():
            (commands / name).write_text(f"#!/bin/sh\n{script}\n")
            (commands / name).chmod(0o755)
        words = ["run", "--profile", "slurm", *OPTIONS, *words]
        env = self.env | {"PATH": f"{commands}:{os.environ['PATH']}"}
        return fairtrial(folder, *words, succeeds=succeeds, env=env, command=[*self.prefix, *FAIRTRIAL])

    def jobs(self, folder):
        """Those that were submitted from `folder`, in order."""
        layout = "|".join([*JOB_FIELDS.values(), "%Z"])
        listing = self.command("squeue", "--noheader", "--states=all", "--sort=i", f"--format={layout}")
        rows = (line.split("|") for line in listing.splitlines())
        return [dict(zip(JOB_FIELDS, row, strict=True)) for *row, origin in rows if origin == str(folder)]

    @contextmanager
    def queue_held(self):
        self.command("scontrol", "update", "PartitionName=main", "State=DOWN")
        try:
            yield
        finally:
            self.command("scontrol", "update", "PartitionName=main", "State=UP")

    @contextmanager
    def meanwhile(self, folder, *words, succeeds, **stand_ins):
        """Yields a future of what `fairtrial` prints, and a function that waits for a condition while it runs."""

        def wait_until(condition):
            while not condition():
                assert not printed.done(), printed.result()
                time.sleep(0.2)

        with ThreadPoolExecutor(1) as pool:
            printed = pool.submit(self.fairtrial, folder, *words, succeeds=succeeds, **stand_ins)
            yield printed, wait_until


@pytest.fixture(scope="package")
def slurm():
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    if not all(shutil.which(program, path=path) for program in ("slurmctld", "munged", "ip")) or os.geteuid():
        pytest.skip("needs root, and Debian's slurm-wlm, munge and iproute2")
    if not find_spec("snakemake_executor_plugin_slurm"):
        pytest.skip("needs the `slurm` extra")
    # Not under pytest's folder: the path of munge's socket must be short.
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder:
        subprocess.run([SANDBOX, "start", folder], check=True)
        try:
            yield Slurm(folder)
        finally:
            subprocess.run([SANDBOX, "stop", folder], check=True)
