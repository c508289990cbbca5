"""The base of every part of the schema."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationInfo, ValidatorFunctionWrapHandler, field_validator


class Settings(BaseModel):
    """Closed and immutable. A field's docstring is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _a_switch_is_no_number(cls, value: Any, validate: ValidatorFunctionWrapHandler, _: ValidationInfo) -> Any:
        """pydantic would take `trials: yes` for 1."""
        validated = validate(value)
        if isinstance(value, bool) and type(validated) in (int, float):
            raise ValueError("should be a number")
        return validated
