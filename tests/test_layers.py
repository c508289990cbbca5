"""The package keeps the shape that docs/architecture.md gives. Local and type-only imports count like any other."""

import ast
import re

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from fairtrial.files import PACKAGE

LAYERS = ["errors", "streams", "files", "seeds", "processes", "wording", "training", "config", "store", "stats"]
LAYERS += [
    "tables",
    "kernels",
    "analysis",
    "report",
    "models",
    "optimisers",
    "published",
    "kinds",
    "migration",
    "workflow",
]
LAYERS += ["api", "cli", "__main__"]
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path.read_text()
    for path in PACKAGE.rglob("*.py")
}
INNER = sorted(SOURCES.keys() - {"fairtrial"})  # `fairtrial` itself only hands out the public names.


def imported_by(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import"
            yield from (full if (full := f"{node.module}.{a.name}") in SOURCES else node.module for a in node.names)


IMPORTS = {name: set(imported_by(SOURCES[name])) for name in INNER}


def layer_of(module):
    return module.split(".")[1]


def circles(imports):
    names = sorted(imports)
    _, labels = connected_components(np.array([[b in imports[a] for b in names] for a in names]), connection="strong")
    return [np.array(names)[labels == label].tolist() for label in np.flatnonzero(np.bincount(labels) > 1)]


@pytest.mark.parametrize("hiding", ["def f():\n    import a", "if TYPE_CHECKING:\n    from a import A"])
def test_a_hidden_import_is_seen(hiding):
    assert circles({"a": {"b"}, "b": set(imported_by(hiding)), "c": {"a"}}) == [["a", "b"]]


def test_no_modules_import_each_other():
    assert circles(IMPORTS) == []


def test_imports_point_one_way():
    upwards = [
        (name, other)
        for name in INNER
        for other in IMPORTS[name].intersection(INNER)
        if LAYERS.index(layer_of(other)) > LAYERS.index(layer_of(name))
    ]
    assert upwards == []


def test_a_kind_of_study_is_known_only_to_itself_and_to_the_place_that_picks_it():
    def users(kind):
        own = [name for name in INNER if layer_of(name) == kind]
        return {
            name for name in INNER if IMPORTS[name].intersection(own) and layer_of(name) not in (kind, "cli", "api")
        }

    assert {name for name in users("optimisers") if layer_of(name) != "published"} == {"fairtrial.kinds"}
    assert {name for name in users("models") if layer_of(name) not in ("published", "migration", "workflow")} == {
        "fairtrial.kinds"
    }
    assert users("published") == {"fairtrial.kinds"}
    branch = r'kind [=!]= "(models|optimisers)"|"(architecture|preprocessing)" (not )?in '
    shared = [name for name in INNER if layer_of(name) in ("analysis", "report", "workflow", "store", "stats")]
    assert [name for name in shared if re.search(branch, SOURCES[name])] == []


def test_only_the_workflow_imports_snakemake():
    users = {name for name in INNER if any(other.startswith("snakemake") for other in IMPORTS[name])}
    assert users == {"fairtrial.workflow.wiring", "fairtrial.workflow.patches"}
