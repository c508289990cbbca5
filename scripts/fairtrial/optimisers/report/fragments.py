"""The page's interactive parts are templates, with their data as JSON."""

import base64
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike


def fragment(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False, "allow_nan": False}
    return environment.get_template(template).render(**values)


def packed(values: ArrayLike) -> str:
    """Errors are stored as float32, so this loses nothing of them."""
    return base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()
