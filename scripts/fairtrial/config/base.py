"""The base of every part of the schema, and one message for what does not fit it, which names each key."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidatorFunctionWrapHandler, field_validator

from fairtrial.errors import NEAR_MISS, UserError, nearest_hint


class Settings(BaseModel):
    """Closed and immutable. A field's docstring is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _a_switch_is_no_number(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """pydantic would take `trials: yes` for 1."""
        validated = validate(value)
        if isinstance(value, bool) and type(validated) in (int, float):
            raise ValueError("should be a number")
        return validated


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Any, where: str, other_keys: Iterable[str] = ()) -> Model:
    """`other_keys` are valid beside the model's own, and count as spellings to suggest."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        # A union reports once for each of its members; an unknown key is the most telling of those.
        for problem in sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden"):
            path, keys = _locate(model, values, problem)
            if not any(known == path or known.startswith(f"{path}.") for known in problems):
                problems[path] = _describe(problem, [*keys, *other_keys])
        lines = [f"{(where + path).rstrip('.')}: {text}" for path, text in problems.items()]
        raise UserError("\n".join(lines)) from None


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def _locate(model: type[BaseModel], values: Any, problem: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The path as the user wrote it, without pydantic's names for union members, and the keys valid there."""
    path, named_entries = "", False
    for position, part in enumerate(problem["loc"], 1):
        absent = problem["type"] == "missing" and position == len(problem["loc"])
        if isinstance(values, list) and isinstance(part, int):
            path, values = f"{path}[{part}]", values[part]
        elif isinstance(values, Mapping) and (part in values or absent):
            path, values = f"{path}.{part}", values.get(part)
            field = None if named_entries else model.model_fields.get(part)
            named_entries = field is not None and part in ("methods", "space")
            if field is not None:
                model = next(models_in(field.annotation), model)
    return path.removeprefix("."), list(model.model_fields)


def _describe(problem: Mapping[str, Any], keys: list[str]) -> str:
    if problem["type"] == "extra_forbidden":
        return f"unknown key. {nearest_hint(str(problem['loc'][-1]), keys, NEAR_MISS)}".strip()
    if problem["type"] == "missing":
        return "is needed."
    text = problem["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if problem["type"] in ("model_type", "dict_type"):
        text = "should be a mapping of keys to values"
    given = problem["input"]
    return f"{text}." if isinstance(given, Mapping) else f"{text} (got {reprlib.repr(given)})."
