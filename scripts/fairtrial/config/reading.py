"""A config's YAML, within limits that are checked before anything is built from it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from fairtrial.errors import UserError

MOST_BYTES = 1_000_000
MOST_VALUES = 200_000
DEEPEST = 50
_EXPONENT = re.compile(r"[-+]?[\d.]+[eE][-+]?\d+")


class Quoted(str):
    """Text that was written as such, although it may look like a number or a switch."""


class _KeepingQuotes(yaml.SafeLoader):
    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        tagged = self.peek_event().tag == self.DEFAULT_SCALAR_TAG
        node = super().compose_scalar_node(anchor)
        if node.tag == self.DEFAULT_SCALAR_TAG and (tagged or (node.style and not _EXPONENT.fullmatch(node.value))):
            node.tag = "quoted"
        return node


_KeepingQuotes.add_constructor("quoted", lambda loader, node: Quoted(node.value))


def read_yaml(path: Path, keep_quotes: bool = False) -> dict[str, Any]:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise UserError(f"The config {path} is larger than the limit of {MOST_BYTES:,} bytes.")
        content = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".json":
            content = content.expandtabs()  # Apart from its tabs, JSON is YAML.
        nodes = yaml.compose(content)
        refuse_oversize(nodes, f"The config {path}")
        _refuse_repeated_keys(nodes, path)
        values = yaml.load(content, _KeepingQuotes if keep_quotes else yaml.SafeLoader)
    except OSError as error:
        raise UserError(f"Cannot read the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"The config {path} is not UTF-8 text, which Snakemake needs. Save it as UTF-8.") from None
    except RecursionError:
        raise _too_deep(f"The config {path}") from None
    except (yaml.YAMLError, ValueError) as error:  # the second for a date or a number that cannot be
        raise UserError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} should be a mapping of keys to values.")
    return values


def refuse_oversize(tree: Any, what: str) -> None:
    """Of YAML's nodes, or of plain values. An alias counts each time that it is used."""
    waiting, seen = [(tree, 0)], 1
    while waiting:
        part, depth = waiting.pop()
        if depth > DEEPEST:
            raise _too_deep(what)
        inner = [(each, depth + 1) for each in _parts(part)]
        waiting += inner
        if (seen := seen + len(inner)) > MOST_VALUES:
            raise UserError(f"{what} has more than the limit of {MOST_VALUES:,} values, with its aliases written out.")


def _parts(tree: Any) -> Iterable[Any]:
    if isinstance(tree, yaml.MappingNode):
        return (part for pair in tree.value for part in pair)
    if isinstance(tree, yaml.SequenceNode):
        return tree.value
    return tree.values() if isinstance(tree, Mapping) else tree if isinstance(tree, list | tuple) else ()


def _too_deep(what: str) -> UserError:
    return UserError(f"{what} is nested deeper than the limit of {DEEPEST} levels, or has an alias inside itself.")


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
