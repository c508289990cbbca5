"""Compare a linear model, XGBoost and a neural network on your tables, or the methods that you name.

The study's config is saved in its folder. Edit it, and run `fairtrial run --configfile` on it, to go further.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from typing import Any

from fairtrial.cli.flags import add_cores_flag, add_table_flags, table_options_from
from fairtrial.cli.run import launch, put_own_programs_on_path
from fairtrial.errors import UserError, nearest_hint
from fairtrial.files import value_digest, write_text
from fairtrial.models.shorthand import entry_of_named, search_for, stem_of, study_name
from fairtrial.models.study import MODELS
from fairtrial.stats.metrics import METRICS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE[:TARGET]", help="tables; several make one study")
    parser.add_argument("--name", help="of the study; by default the first file's stem")
    parser.add_argument(
        "--preset", default="models-fair", help="models-fair (the default), or models-strong for tuned baselines"
    )
    parser.add_argument("--draws", type=int, metavar="N", help="random settings for each method of models-strong")
    parser.add_argument("--metric", help=f"what to choose and compare by: {', '.join(METRICS)}")
    parser.add_argument("--trials", type=int, metavar="N", help="splits of each table (default: the preset's, 10)")
    parser.add_argument("--folds", type=int, metavar="K", help="cross-validate: each trial tests one of K folds")
    parser.add_argument("--gap", help="with --time: how long before each test window no row is used, such as 7d")
    parser.add_argument("--positive", metavar="CLASS", help="the class of interest")
    parser.add_argument(
        "--methods",
        nargs="+",
        action="extend",
        metavar="METHOD",
        help=f"of {', '.join(MODELS)}; or your own as [NAME=]file.py:Class or an import path (default: the preset's)",
    )
    parser.add_argument("--input", choices=["array", "frame"], help="what your own methods get (default: array)")
    parser.add_argument("--output", default="results", metavar="DIR", help="(default: results)")
    add_cores_flag(parser, "cores to use")
    add_table_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from fairtrial.config.reading import with_preset
    from fairtrial.workflow.planner import make_plan
    from fairtrial.workflow.preflight import try_datasets
    from fairtrial.workflow.runner import Workers
    from fairtrial.workflow.studies import validate_config
    from fairtrial.workflow.survey import survey

    datasets = _datasets(arguments.files, table_options_from(arguments) | _given(arguments, "gap", "positive"))
    name = arguments.name or study_name(stem_of(datasets[0]["path"]))
    study: dict[str, Any] = _given(arguments, "preset", "metric", "trials") | {"datasets": datasets}
    if arguments.folds is not None:
        study |= {"split": {"folds": arguments.folds}, "trials": study.get("trials", 2 * arguments.folds)}
    preset = with_preset({"preset": arguments.preset}, "--")
    study |= _methods(arguments.methods or [], _given(arguments, "input"), preset)
    study |= search_for(study.get("only", []), preset)
    if arguments.draws is not None:
        study["search"] = {"draws": arguments.draws}
    config = {"output": arguments.output, "seed": 0, "studies": {name: study}}
    # Bad data is refused here, before anything is written and before Snakemake says anything.
    plan = make_plan(validate_config(config))
    put_own_programs_on_path()
    with Workers(plan.output) as workers:
        try_datasets(workers, plan, survey(plan), keep=True)
        workers.pool.hand_on()
    path = save_config(config, Path(arguments.output).expanduser() / name / "config.yaml")
    print(f"Saved the study's config as {path}.")
    launch(["--cores", str(arguments.cores or "all"), "--configfile", str(path)])


def _given(arguments: argparse.Namespace, *keys: str) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(arguments, key)) is not None}


def _datasets(words: list[str], options: dict[str, Any]) -> list[dict[str, Any]]:
    entries = [options | _file_and_target(word) for word in words]
    names = [stem_of(entry["path"]) for entry in entries]
    # Files of one stem are told apart by their targets, or else by their paths.
    for longer in ("{name} {target}", "{path}", "{path} {target}"):
        counts = Counter(names)
        tried = [
            longer.format(name=name, path=entry["path"], target=entry.get("target", "")) if counts[name] > 1 else name
            for name, entry in zip(names, entries, strict=True)
        ]
        if len(set(tried)) == len(tried):
            return [{"name": name, "path": entry["path"], **entry} for name, entry in zip(tried, entries, strict=True)]
    raise UserError("A file is given twice with the same target.")


def _file_and_target(word: str) -> dict[str, str]:
    """Both a file's name and a column's may have a colon, so the longest name that exists is the file."""
    cuts = [len(word), *(match.start() for match in reversed(list(re.finditer(":", word))))]
    cut = next((cut for cut in cuts if Path(word[:cut]).expanduser().is_file()), cuts[min(1, len(cuts) - 1)])
    return {"path": word[:cut]} | ({"target": word[cut + 1 :]} if word[cut + 1 :] else {})


def _methods(words: list[str], keys_of_own: dict[str, Any], preset: dict[str, Any]) -> dict[str, Any]:
    only, own = [], {}
    for word in filter(None, map(str.strip, ",".join(words).split(","))):
        name, _, target = word.rpartition("=")
        if target not in MODELS and not re.search("[.:]", target):
            raise UserError(
                f"--methods: '{target}' is not built in. {nearest_hint(target, MODELS)} "
                "Give a model of your own as file.py:Class or by its import path."
            )
        name = name or re.split("[.:]", target)[-1]
        if name != target:
            if name in own or name in preset["methods"] or target in MODELS:
                raise UserError(
                    f"--methods: '{word}' would give one name two meanings. Write OTHER_NAME=file.py:Class."
                )
            own[name] = {"use": target} | keys_of_own
        elif name not in preset["methods"]:
            own[name] = entry_of_named(name, preset)
        only.append(name)
    return ({"methods": own} if own else {}) | ({"only": list(dict.fromkeys(only))} if only else {})


def save_config(config: dict[str, Any], path: Path) -> Path:
    """A config that the user has edited is set aside, never overwritten."""
    import yaml

    def marked(body: str) -> str:
        advice = "Edit it, then: fairtrial run --configfile FILE"
        return f"# From `fairtrial compare` ({value_digest(body)[:8]}). {advice}\n{body}"

    if path.is_file() and (old := path.read_text("utf-8", "surrogateescape")) != marked(old.partition("\n")[2]):
        aside = path.with_name(f"config-edited-{value_digest(old)[:6]}.yaml")
        path.replace(aside)
        print(f"Kept your edited config as {aside}.")
    return write_text(path, marked(yaml.safe_dump(config, sort_keys=False, allow_unicode=True)))
