"""From what the user typed to validated studies."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from fairtrial.config import builtins
from fairtrial.config.messages import validated
from fairtrial.config.presets import merged, preset_names, typed, with_preset
from fairtrial.config.schema import EveryStudy, ModelStudy, OptimiserStudy, Shared, Study
from fairtrial.errors import UserError, nearest_hint
from fairtrial.home import WORKFLOW

STUDY_NAME = r"\w(?:[\w .+-]*[\w+-])?"
_KINDS: dict[str, type[Study]] = {"models": ModelStudy, "optimisers": OptimiserStudy}
_STUDY_KEYS = {*ModelStudy.model_fields, *OptimiserStudy.model_fields}
_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_OPTIMISER_SPLIT = {"fractions": [0.5, 0.25, 0.25], "stratify": False, "file_counts": True, "max_rows": None}


@dataclass(frozen=True)
class Config:
    shared: Shared
    studies: dict[str, Study]
    only_datasets: list[str] | None = None  # the top-level filter; `runs.selection` applies it, once suites are known


def load_config(config: Mapping[str, Any], files: Sequence[str | Path] = ()) -> Config:
    """`config` is `files` and `--config` values, merged as Snakemake merges them."""
    in_files: dict[str, Any] = reduce(merged, (read_yaml(Path(file)) for file in files), {})
    values = _with_switches(config, in_files, False)
    return validate_config(values if files else _with_default_config(typed(values)))


def _with_switches(value: Any, in_files: Any, is_param: bool) -> Any:
    """`--config` hands nested values over as text, and a plug-in would take the word "no" for true."""
    if isinstance(value, Mapping):
        known = in_files if isinstance(in_files, Mapping) else {}
        return {
            key: _with_switches(item, known.get(key), is_param or key in ("params", "grid"))
            for key, item in value.items()
        }
    if not is_param or value == in_files:
        return value
    if isinstance(value, list):
        return [_with_switches(item, None, is_param) for item in value]
    return _SWITCHES.get(value.lower(), value) if isinstance(value, str) else value


def validate_config(config: Mapping[str, Any]) -> Config:
    values = typed(config)
    bodies = {key: values.pop(key, None) for key in ("preset", "studies")}
    overrides = {key: values.pop(key) for key in EveryStudy.model_fields if key in values}
    _refuse_study_keys(values)
    shared = validated(Shared, values, "", [*bodies, *EveryStudy.model_fields])
    every = validated(EveryStudy, overrides, "")
    studies = {name: _load_study(name, body, every) for name, body in _study_bodies(**bodies).items()}
    if every.only is not None:
        refuse_unknown("only", every.only, {method for study in studies.values() for method in study.methods})
    narrowed = {name: _narrow(study, every.only or study.only) for name, study in studies.items()}
    return Config(shared, {name: study for name, study in narrowed.items() if study.methods}, every.only_datasets)


def refuse_unknown(key: str, names: Sequence[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            raise UserError(f"{key}: there is no '{name}'. {nearest_hint(name, known)}")


def _refuse_study_keys(top_level: Mapping[str, Any]) -> None:
    for key in top_level:
        if key in _STUDY_KEYS:
            raise UserError(
                f"{key}: belongs inside a study. In a config file, write "
                f"`studies: {{mine: {{preset: ..., {key}: ...}}}}`."
            )


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".json":
            content = content.expandtabs()  # Apart from its tabs, JSON is YAML.
        _refuse_repeated_keys(yaml.compose(content), path)
        values = yaml.safe_load(content)
    except OSError as error:
        raise UserError(f"Cannot read the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"The config {path} is not UTF-8 text, which Snakemake needs. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} should be a mapping of keys to values.")
    return values


def _refuse_repeated_keys(node: yaml.Node | None, path: Path) -> None:
    """YAML keeps the last of two equal keys, which would drop a method or a study in silence."""
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_repeated_keys(item, path)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise UserError(f"{path}, line {key.start_mark.line + 1}: the key '{key.value}' is there twice.")
            seen.add(str(key.value))
            _refuse_repeated_keys(value, path)


def _with_default_config(values: dict[str, Any]) -> dict[str, Any]:
    path = Path("config.yaml") if Path("config.yaml").is_file() else WORKFLOW / "config.yaml"
    default = typed(read_yaml(path))
    if values.get("preset") is not None:
        default = {key: value for key, value in default.items() if key in Shared.model_fields}
    return merged(default, values)


def _study_bodies(preset: Any, studies: Any) -> Mapping[str, Any]:
    if preset is not None and studies is not None:
        raise UserError("`preset` and `studies` cannot both be given. Put `preset:` inside a study instead.")
    if preset is not None:
        refuse_unknown("preset", [str(preset)], set(preset_names()))
        return {preset: {"preset": preset}}
    if not isinstance(studies, Mapping) or not studies:
        raise UserError("studies: the config needs `studies`, a mapping of names to studies, or a `preset`.")
    return studies


def _load_study(name: str, body: Any, every: EveryStudy) -> Study:
    where = f"studies.{name}."
    if not re.fullmatch(STUDY_NAME, name):
        raise UserError(f"studies: '{name}' names a folder, so use only letters, digits, spaces and _ . + -")
    if not isinstance(body, Mapping):
        raise UserError(f"studies.{name}: should be a mapping of keys to values.")
    values = with_preset(body, where)
    kind = values.get("kind")
    if not isinstance(kind, str) or kind not in _KINDS:
        refuse_unknown(f"studies.{name}", list(values), _STUDY_KEYS)
        raise UserError(f"{where}kind: give a `preset`, or `kind: models` or `kind: optimisers` (got {kind!r}).")
    if kind == "optimisers":
        values["split"] = merged(_OPTIMISER_SPLIT, values.get("split", {}))
    study = validated(_KINDS[kind], values, where)
    _check_names(study, where)
    changes: dict[str, Any] = every.model_dump(include={"trials", "retrain"}, exclude_none=True)
    if every.trials is not None:
        changes["datasets"] = [entry.with_study_trials() for entry in study.datasets]
    return study.model_copy(update=changes)


def _check_names(study: Study, where: str) -> None:
    refuse_unknown(f"{where}only", study.only or [], set(study.methods))
    refuse_unknown(f"{where}baseline", [study.baseline] if study.baseline else [], set(study.methods))
    known = builtins.MODELS if study.kind == "models" else builtins.OPTIMISERS
    for name, method in study.methods.items():
        use = method.use or name
        if isinstance(use, str) and use not in known and not (method.use and re.search("[.:]", use)):
            raise UserError(
                f"{where}methods.{name}: '{use}' is not built in. {nearest_hint(use, known)} "
                "For a method of your own, give `use: file.py:Class` or an import path."
            )
        if study.kind == "optimisers" and (method.coding or not isinstance(use, str)):
            raise UserError(f"{where}methods.{name}: `coding`, and a `use` by task, belong to model studies.")
    for index, entry in enumerate(study.datasets):
        if study.kind == "models" and "architectures" in entry.model_fields_set:
            raise UserError(f"{where}datasets[{index}].architectures: belongs to optimiser studies.")


def _narrow(study: Study, only: list[str] | None) -> Study:
    """Apply `only`, and settle the baseline."""
    methods = {name: study.methods[name] for name in sorted(study.methods) if only is None or name in only}
    candidates = [study.baseline, "linear" if study.kind == "models" else "backprop", *methods]
    baseline = next((name for name in candidates if name in methods), None)
    return study.model_copy(update={"methods": methods, "only": None, "baseline": baseline})
