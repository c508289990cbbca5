"""The plan: every file that a config asks for, and how to make it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from fairtrial.files import write_text
from fairtrial.runs.code import Code

Rule = Literal["download", "dataset", "split", "preprocess", "budget", "run", "tables", "figures", "report"]
STAGES: dict[str, Rule] = {
    "data": "dataset",
    "splits": "split",
    "preprocess": "preprocess",
    "train": "run",
    "tables": "tables",
    "report": "report",
}


@dataclass(slots=True, kw_only=True)
class Task:
    rule: Rule
    output: str
    key: str
    study: str
    dataset: str = ""
    inputs: list[str] = field(default_factory=list)
    call: str  # "module:function", run in a worker
    arguments: dict[str, Any]  # JSON values
    code: list[str] = field(default_factory=list)  # names in `Plan.code`; the worker refuses other code than this
    seconds: float = 1.0  # an estimate
    memory_mb: int = 1000  # an estimate
    plug_in: str = ""  # a digest of the method's code, unless it is built in
    timeout: float | None = None
    stored: str | None = None  # where the result lives; `output` is a link to it
    budget: str | None = None  # the input that holds this trial's epoch cap
    stamp: str | None = None  # records what a table, figure or report was made from
    retrain: bool = False  # although the store has a result

    @property
    def labels(self) -> dict[str, Any]:
        return self.arguments["recipe"]["labels"]


class Layout:
    """Where things are under `output`."""

    def __init__(self, output: str) -> None:
        self.output = Path(output).expanduser()
        self.store = self.output / ".store"
        self.downloads = self.store / "downloads"
        self.plans = self.store / "plans"
        self.compiled = self.store / "compiled"
        self._store = str(self.store)

    def stored(self, shelf: str, key: str) -> str:
        return f"{self._store}/{shelf}/{key}.npz"


@dataclass
class Plan:
    output: str
    tasks: dict[str, Task] = field(default_factory=dict)  # by output, each after its inputs
    code: dict[str, Code] = field(default_factory=dict)
    batches: dict[str, str] = field(default_factory=dict)  # by output: the cluster submission that it belongs to

    def add(self, task: Task) -> str:
        """Two studies may ask for the same file."""
        return self.tasks.setdefault(task.output, task).output

    def of(self, rule: Rule, study: str | None = None) -> list[Task]:
        return [task for task in self.tasks.values() if task.rule == rule and study in (None, task.study)]

    def save(self, path: Path, outputs: set[str]) -> None:
        """For cluster jobs, which must not plan again: config and code may have changed while they waited."""
        tasks = [{name: getattr(task, name) for name in Task.__slots__} for task in map(self.tasks.get, outputs)]
        code = {name: [code.files, code.libraries] for name, code in self.code.items()}
        batches = {output: self.batches[output] for output in outputs if output in self.batches}
        write_text(path, json.dumps({"output": self.output, "tasks": tasks, "code": code, "batches": batches}))

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_text())
        tasks = {task["output"]: Task(**task) for task in saved["tasks"]}
        code = {name: Code(*parts) for name, parts in saved["code"].items()}
        return cls(saved["output"], tasks, code, saved["batches"])
