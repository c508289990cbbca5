"""Which datasets each study has, once suites are expanded and `only_datasets` is applied."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from fairtrial.config.load import Config, refuse_unknown
from fairtrial.data.sources.catalog import expand
from fairtrial.errors import UserError


def select_datasets(config: Config, downloads: Path) -> Config:
    studies, known = {}, set()
    for name, study in config.studies.items():
        entries = expand(study.datasets, config.shared, downloads)
        names = Counter(str(entry.name) for entry in entries)
        if repeated := [dataset for dataset, count in names.items() if count > 1]:
            raise UserError(f"studies.{name}.datasets: two are named '{repeated[0]}'. Give each a `name` of its own.")
        refuse_unknown(f"studies.{name}.only_datasets", study.only_datasets or [], set(names))
        known |= set(names)
        wanted = config.only_datasets or study.only_datasets or names
        entries = sorted((entry for entry in entries if entry.name in wanted), key=lambda entry: str(entry.name))
        if entries:
            studies[name] = study.model_copy(update={"datasets": entries, "only_datasets": None})
    refuse_unknown("only_datasets", config.only_datasets or [], known)
    if not studies:
        raise UserError("No study has both a method of `only` and a dataset of `only_datasets`.")
    return replace(config, studies=studies, only_datasets=None)
