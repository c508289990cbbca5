"""The package keeps the shape that docs/architecture.md gives."""

import re

from fairtrial.cache.source import logic_of
from fairtrial.home import PACKAGE

BASICS = {"errors", "files", "home", "seeds", "processes", "wording"}
LAYERS = ["config", "cache", "stats", "data", "network", "analysis", "report", "studies", "plan", "execute"]
LAYERS += ["refitting", "patches", "workflow", "cli", "api"]
SOURCES = {path.relative_to(PACKAGE): path.read_text() for path in PACKAGE.rglob("*.py")}


def imports_of(path):
    return [each.module.split(".") for each in logic_of(SOURCES[path].encode()).imports]


def test_imports_point_one_way():
    for path in SOURCES:
        own = path.parts[0].removesuffix(".py")
        others = {name for top, *rest in imports_of(path) for name in rest[:1] if top == "fairtrial"} & set(LAYERS)
        if own in LAYERS:
            assert all(LAYERS.index(other) <= LAYERS.index(own) for other in others), path
        elif own in BASICS:
            assert others <= {"stats"}, path


def test_a_kind_of_study_is_known_only_to_itself_and_to_the_place_that_picks_it():
    for kind in ("models", "optimisers"):
        users = {str(path) for path in SOURCES if ["studies", kind] in (parts[1:3] for parts in imports_of(path))}
        outsiders = {path for path in users if not path.startswith((f"studies/{kind}/", "cli/", "api/"))}
        assert outsiders == {"__init__.py", "studies/load.py"} | ({"refitting.py"} if kind == "models" else set())
    assert not [path for path, text in SOURCES.items() if re.search(r'kind [=!]= "(models|optimisers)"', text)]


def test_two_modules_know_snakemake():
    users = {str(path) for path in SOURCES if any(parts[0].startswith("snakemake") for parts in imports_of(path))}
    assert users == {"workflow.py", "patches.py"}
