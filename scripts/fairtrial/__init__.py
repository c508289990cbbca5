"""Fair, fast and reproducible comparisons of models and optimisers.

The names in `__all__` are the whole public Python interface. Every submodule is private.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

__version__ = "0.3.0"
__all__ = [
    "ModernMLPClassifier",
    "ModernMLPRegressor",
    "Objective",
    "RefittedClassifier",
    "RefittedRegressor",
    "Run",
    "UserError",
    "__version__",
    "check_model",
    "check_optimiser",
    "compare",
    "load_run",
    "load_study",
]


def __getattr__(name: str) -> Any:
    """Each is imported on first use, so that the command line answers at once."""
    match name:
        case "ModernMLPClassifier" | "ModernMLPRegressor":
            from fairtrial.models.methods.modern_estimators import ModernMLPClassifier, ModernMLPRegressor
        case "Objective":
            from fairtrial.optimisers.problem import Objective
        case "RefittedClassifier" | "RefittedRegressor":
            from fairtrial.models.refitted import RefittedClassifier, RefittedRegressor
        case "Run":
            from fairtrial.store.layout import Run
        case "UserError":
            from fairtrial.errors import UserError
        case "check_model":
            from fairtrial.models.conformance import check_model
        case "check_optimiser":
            from fairtrial.optimisers.conformance import check_optimiser
        case "compare":
            from fairtrial.api.compare import compare
        case "load_study":
            from fairtrial.api.result import load_study
        case "load_run":
            from fairtrial.kinds import load_run
        case _:
            raise AttributeError(f"module 'fairtrial' has no attribute '{name}'")
    return locals()[name]


class _FormerModules:
    """Saved models and studies of fairtrial 0.2 import these. `migration` knows what became of their contents."""

    @classmethod
    def find_spec(cls, name: str, *_: Any) -> ModuleSpec | None:
        is_former = f"{name}.".startswith(
            ("fairtrial.studies.", "fairtrial.data.", "fairtrial.network.", "fairtrial.cache.")
        )
        return ModuleSpec(name, cls, is_package=True) if is_former else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """An empty one will do."""

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        vars(module)["__getattr__"] = import_module("fairtrial.migration").successor


sys.meta_path.append(_FormerModules)
