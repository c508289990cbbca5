"""Fair, fast and reproducible comparisons of models and optimisers.

The names in `__all__` are the whole public Python interface. Every submodule is private.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line answers at once.
_HOMES = {
    "Objective": "fairtrial.optimisers.interface",
    "Run": "fairtrial.runs.run_file",
    "check_model": "fairtrial.models.conformance",
    "check_optimiser": "fairtrial.optimisers.conformance",
    "load_run": "fairtrial.runs.run_file",
}
__all__ = ["Objective", "Run", "__version__", "check_model", "check_optimiser", "load_run"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairtrial' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
