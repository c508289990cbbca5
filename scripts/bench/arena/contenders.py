"""Runs one contender on one table in a fresh process, and keeps what it hands in."""

import ast
import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from bench.arena.tables import Table
from fairtrial.errors import UserError
from fairtrial.files import PACKAGE, file_digest, value_digest

HERE = Path(__file__).parent
LIBRARIES = "autogluon.tabular, catboost, fastai.tabular.all, flaml.automl.automl, lightgbm, skrub, torch, xgboost"
_VERSIONS = "import importlib.metadata as m; print(sorted({(d.name, d.version) for d in m.distributions()}))"


@dataclass(frozen=True)
class Contender:
    script: str
    seconds: float | None = None
    as_long_as: str = ""
    """The contender whose CPU time on the table is this one's limit."""

    @property
    def ours(self) -> bool:
        return self.script == "with_fairtrial.py"


CONTENDERS = {
    "autogluon": Contender("with_autogluon.py"),
    "catboost": Contender("with_catboost.py"),
    "flaml": Contender("with_flaml.py", 60),
    "autogluon-best": Contender("with_autogluon.py", 150),
    "fairtrial": Contender("with_fairtrial.py"),
    "fairtrial-minutes": Contender("with_fairtrial.py", as_long_as="autogluon-best"),
}


@dataclass(frozen=True)
class Run:
    table: Table
    name: str
    python: Path
    seconds: float | None

    @property
    def job(self) -> dict[str, object]:
        told = {key: value for key, value in asdict(self.table).items() if key != "independent"}
        return told | {"seconds": self.seconds}

    @property
    def folder(self) -> Path:
        """Named by all that can change the result."""
        contender = CONTENDERS[self.name]
        scripts = [ast.unparse(ast.parse((HERE / "entrants" / n).read_text())) for n in (contender.script, "job.py")]
        rows = [file_digest(self.table.folder / name) for name in ("train.csv", "held-out.csv")]
        job = self.job | {"folder": rows}
        key = value_digest([job, scripts, _versions(self.python), _our_code() if contender.ours else None])
        return self.table.folder / f"{self.name}-{key}"

    def execute(self) -> None:
        folder = self.folder
        scratch, log = folder.with_suffix(".running"), folder.with_suffix(".log")
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        (scratch / "job.json").write_text(json.dumps(self.job, default=str))
        script = HERE / "entrants" / CONTENDERS[self.name].script
        command = [sys.executable, "-I", HERE / "meter.py", "time.json", self.python, script]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        with log.open("w") as output:
            code = subprocess.call(list(map(str, command)), cwd=scratch, env=environment, stdout=output, stderr=output)
        if code:
            raise UserError(log.read_text(errors="replace").strip().rpartition("\n")[2])
        shutil.rmtree(scratch / "models", ignore_errors=True)
        scratch.rename(folder)


def install_peers(environment: Path) -> None:
    pins = (HERE / "peers.txt").read_text()
    installed, pip = environment / "peers.txt", [str(environment / "bin/python"), "-m", "pip", "install", "--quiet"]
    if installed.exists() and installed.read_text() == pins:
        return
    print(f"Installing the peers in {environment}", flush=True)
    # PyTorch comes first and alone, so that pip can be pointed at a CPU build.
    torch = next(pin for pin in pins.split() if pin.startswith("torch=="))
    make = [sys.executable, "-m", "venv", "--clear", str(environment)]
    for command in (make, [*pip, torch], [*pip, "-r", str(HERE / "peers.txt")]):
        if subprocess.call(command):
            raise UserError(f"Could not install the peers in {environment}.")
    installed.write_text(pins)


@cache
def check_peers(python: Path) -> None:
    """Given a broken library, AutoGluon and FLAML would go on without it."""
    loading = subprocess.run([python, "-I", "-c", f"import {LIBRARIES}"], capture_output=True, text=True)
    if loading.returncode:
        raise UserError(f"A library of the peers does not load:\n{loading.stderr}")


@cache
def _versions(python: Path) -> str:
    return subprocess.check_output([python, "-I", "-c", _VERSIONS], text=True)


@cache
def _our_code() -> list[str]:
    root = PACKAGE.parents[1]
    files = [root / "Snakefile", root / "config.yaml", *PACKAGE.rglob("*"), *(root / "workflow").rglob("*")]
    return [file_digest(file) for file in sorted(files) if file.is_file() and "__pycache__" not in file.parts]
