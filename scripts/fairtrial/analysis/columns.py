"""Which columns of a dataset were used as what, and which were left out, in a few lines however wide it is."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from fairtrial.config.study import Study
from fairtrial.tables.dataset import Dataset
from fairtrial.tables.derived import offered
from fairtrial.tables.features import is_text
from fairtrial.wording import MOST_NAMES, flag, listing, quoted

MOST_COLUMNS = 3  # named for one use


def account_of_columns(dataset: Dataset, study: Study, encoded: Mapping[str, str]) -> str:
    """`encoded` has the kind of encoder that a column got in the first split."""
    ways = {"frame" if method.input == "frame" else study.features for method in study.trained.values()}
    taken = {name for way in ways for name in offered(dataset, way)}
    used = {name: _use(dataset, name, encoded) for name in dataset.table if name in taken}
    untaken = "not taken under `features: plain`" if "plain" in ways else "not in a frame"
    unused = {name: untaken for name in dataset.table if name not in used}
    unused |= {name: _in_brief(reason) for name, reason in dataset.left_out.items() if name not in used}
    account = f"Used {'; '.join(f'{names} as {use}' for use, names in _by_value(used))}."
    reasons = "; ".join(f"{names} ({reason})" for reason, names in _by_value(unused))
    return f"{account} Left out {reasons}." if unused else account


def text_that_frames_lack(dataset: Dataset, study: Study) -> Iterator[tuple[str, str, str]]:
    framed = [name for name, method in study.trained.items() if method.input == "frame"]
    texts = [name for name in offered(dataset, study.features) if is_text(dataset.table[name].dtype)]
    if framed and (lacking := [name for name in texts if name not in dataset.named_texts]):
        lack = f"The frame of {listing(framed, MOST_NAMES)} lacks {listing(map(quoted, lacking), MOST_COLUMNS)}"
        remedy = f"To hand it the text, give {flag('text', lacking[0])}."
        yield "design", lacking[0], f"{lack}, which methods that take an array get. {remedy}"


def _use(dataset: Dataset, name: str, encoded: Mapping[str, str]) -> str:
    dtype = dataset.table[name].dtype
    if dtype.kind == "M":
        return "dates"
    if name == dataset.time_name or encoded.get(name) == "time":
        return "the time"
    if is_text(dtype):
        return "categories with many levels" if name in dataset.many_levels else "text"
    if dtype.kind == "f":
        return "both numbers and categories" if name in encoded else "numbers"
    return "categories with many levels" if name in encoded else "categories"


def _in_brief(reason: str) -> str:
    return reason.partition(" (")[0].rstrip(".").removeprefix("it ").removeprefix("is ").removeprefix("was ")


def _by_value(values: Mapping[str, str]) -> list[tuple[str, str]]:
    names = defaultdict(list)
    for name, value in values.items():
        names[value].append(quoted(name))
    return [(value, listing(own, MOST_COLUMNS)) for value, own in names.items()]
