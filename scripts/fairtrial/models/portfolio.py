"""A portfolio: an ordered list of the built-in models' settings, of which a study takes the first."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

from pydantic import JsonValue

from fairtrial.config.base import Settings
from fairtrial.config.schema import Name
from fairtrial.models.built_ins import BUILT_INS

OWN_METRIC = "own"


class Member(Settings):
    method: Literal[tuple(BUILT_INS)]  # type: ignore[valid-type]
    """A built-in model."""
    name: Name
    """The setting's name in the tables."""
    params: dict[str, JsonValue] = {}
    """Its arguments."""
    metrics: list[Name] = []
    """It is run only under these metrics of regression, and does not count towards `members`. `own` stands for any
    function of your own."""


def taken(portfolio: Sequence[Member], members: int | None, metric: str | None) -> Iterator[Member]:
    """Those for the metric, and then the first of the others. Each method gets one, however few `members` there are."""
    yield from (member for member in portfolio if metric in member.metrics)
    seen: set[str] = set()
    for place, member in enumerate(member for member in portfolio if not member.metrics):
        if members is None or place < members or member.method not in seen:
            yield member
        seen.add(member.method)


def settings_among(members: Sequence[Member], method: str, fixed: Collection[str]) -> dict[str, dict[str, Any]]:
    """By name, without the params that the user has `fixed`. Of those that then coincide, one that suits all stays."""
    own = {
        member.name: {name: value for name, value in member.params.items() if name not in fixed}
        for member in sorted(members, key=lambda member: bool(member.metrics))
        if member.method == method
    }
    firsts = {next(name for name in own if own[name] == params) for params in own.values()}
    return {member.name: own[member.name] for member in members if member.method == method and member.name in firsts}
