"""The base of every part of the schema."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Closed and immutable. A field's docstring is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )
