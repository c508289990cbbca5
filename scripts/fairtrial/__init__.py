"""Fair, fast and reproducible comparisons of models and optimisers.

The names in `__all__` are the whole public Python interface. Every submodule is private.
"""

from typing import Any

__version__ = "0.2.0"
__all__ = ["Objective", "Run", "__version__", "check_model", "check_optimiser", "load_run"]


def __getattr__(name: str) -> Any:
    """Each is imported on first use, so that the command line answers at once."""
    match name:
        case "Objective":
            from fairtrial.studies.optimisers.methods.interface import Objective
        case "Run":
            from fairtrial.cache.run_file import Run
        case "check_model":
            from fairtrial.studies.models.conformance import check_model
        case "check_optimiser":
            from fairtrial.studies.optimisers.conformance import check_optimiser
        case "load_run":
            from fairtrial.studies.load import load_run
        case _:
            raise AttributeError(f"module 'fairtrial' has no attribute '{name}'")
    return locals()[name]
