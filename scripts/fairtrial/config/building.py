"""The one builder of a study, from the flags of `fairtrial compare` or the keywords of `fairtrial.compare`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from fairtrial.config.reading import merged, read_yaml, with_preset
from fairtrial.config.schema import DatasetEntry, Shared
from fairtrial.config.study import Study
from fairtrial.errors import UserError
from fairtrial.files import set_aside, value_digest, write_text
from fairtrial.streams import say

Values = dict[str, Any]
DEFAULT_PRESET = "models-auto"
CONFIG = "config.yaml"  # in a study's folder
_MARK = "# From `fairtrial compare`"
_DRAWS_LIKE_A_GRID = 6  # The presets' grids have six settings.


def build_config(name: str, tables: list[Values], options: Values, kinds: Mapping[str, type[Study]]) -> Values:
    """A config of one study, as a file would hold it. `tables` are its datasets, each with a `path`.

    `options` has keys of a dataset, which go to every table; keys of a study or a config; and `folds` and `draws`.
    Its `methods` are pairs of a name and a method, and replace the preset's.
    """
    study = dict(options)
    shared = {"seed": 0} | {key: study.pop(key) for key in options if key in Shared.model_fields}
    for_all = {key: study.pop(key) for key in options if key in DatasetEntry.model_fields}
    entries = [{"name": stem_of(table["path"]), "path": table["path"]} | for_all | table for table in tables]
    study["datasets"] = _told_apart(entries)
    if (folds := study.pop("folds", None)) is not None:
        study = merged({"trials": 2 * folds, "split": {"folds": folds}}, study)
    if (draws := study.pop("draws", None)) is not None:
        study = merged({"search": {"draws": draws}}, study)
    if (methods := study.pop("methods", None)) is not None:
        preset = with_preset({"preset": study["preset"]}, "")
        study = _with_methods(study, _by_name(methods), preset, kinds[preset["kind"]])
    return shared | {"studies": {name: study}}


def stem_of(path: str) -> str:
    return Path(path.removesuffix(".gz")).stem


def study_name(title: str) -> str:
    return re.sub(r"[^\w .+-]+", "_", title).strip(" .+-") or "study"


def method_name(use: Any) -> str:
    """For a method that was given none: that of its class."""
    return re.split("[.:]", use)[-1] if isinstance(use, str) else getattr(use, "__name__", type(use).__name__)


def _told_apart(entries: list[Values]) -> list[Values]:
    """Files of one stem are named with their targets, or else by their paths."""
    counts = Counter(entry["name"] for entry in entries)
    for longer in ("{name} {target}", "{path}", "{path} {target}"):
        names = [longer.format_map({"target": ""} | e) if counts[e["name"]] > 1 else e["name"] for e in entries]
        if len(set(names)) == len(names):
            return [entry | {"name": name} for name, entry in zip(names, entries, strict=True)]
    raise UserError("A file is given twice with the same target.")


def _by_name(methods: Iterable[tuple[str, Any]]) -> Values:
    named: Values = {}
    for name, method in methods:
        if named.setdefault(name, method) != method:
            raise UserError(f"methods: two would have the name '{name}'. Give each a name of its own.")
    if not named:
        raise UserError("methods: give at least one.")
    return named


def _with_methods(study: Values, methods: Values, preset: Values, kind: type[Study]) -> Values:
    """A built-in that is given by its name alone is tuned as the preset tunes it, or else over as many settings."""
    theirs, own = preset["methods"], dict(methods)
    for name, use in methods.items():
        if isinstance(use, str):
            own[name] = {} if name == use else {"use": use} | theirs.get(use, {})
            if use in kind.built_ins and use not in {*theirs, *kind.untunable}:
                own[name]["space"] = "default"
                study = study if "search" in preset else merged({"search": {"draws": _DRAWS_LIKE_A_GRID}}, study)
    study = {"ensemble": False} | study if preset.get("portfolio") else study
    study = study | {"methods": {name: None for name in theirs if name not in own} | own}
    if replaced := {name: own[name] for name in own if name in theirs and "use" in own[name]}:
        # A config would merge these into the preset's methods of the same names, so the preset is written out.
        study = with_preset(study | {"methods": study["methods"] | {name: {} for name in replaced}}, "")
        del study["preset"]
        study = {key: value for key, value in study.items() if not (key == "members" and "minutes" in study)}
        study["methods"] |= replaced
    return study


def with_paths(value: Any, old: str, new: str) -> Any:
    """A config whose files have moved."""
    if isinstance(value, dict):
        return {key: with_paths(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [with_paths(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value


def folder_of(config: Values) -> Path:
    return Path(config["output"], *config["studies"]).expanduser()


def is_saved_config(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(_MARK.encode())


def save_config(config: Values) -> Path:
    return write_config(folder_of(config) / CONFIG, config)


def write_config(path: Path, config: Values) -> Path:
    """A config there that the user has edited is set aside, never overwritten."""
    if path.is_file() and (old := path.read_text("utf-8", "surrogateescape")) != _marked(old.partition("\n")[2]):
        say(f"Kept your edited config as {set_aside(path, path.parent)}.")
    return write_text(path, _marked(yaml.safe_dump(config, sort_keys=False, allow_unicode=True)))


def amend_config(path: Path, study: str, keys: Values) -> None:
    """Set keys of a saved config's study. Where it has their lines already, the user's edits stay as they are."""
    config, old = read_yaml(path), path.read_text("utf-8")
    config["studies"][study] |= keys
    new = re.sub(rf"(?m)^( +({'|'.join(keys)}): *)[\d.]+", lambda line: f"{line[1]}{keys[line[2]]}", old)
    if old != _marked(old.partition("\n")[2]) and yaml.safe_load(new) == config:
        write_text(path, new)
    else:
        write_config(path, config)


def _marked(body: str) -> str:
    return f"{_MARK} ({value_digest(body)[:8]}). Edit it, then: fairtrial run --configfile FILE\n{body}"
