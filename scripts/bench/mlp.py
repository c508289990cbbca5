"""MLP epochs with their validation pass, against PyTorch, scikit-learn and JAX."""

import importlib
from functools import partial
from typing import Any

from bench.case import OURS, Case, Contender, Run, Work
from bench.mlp_case import Epochs, prepare_fairtrial

# The shapes of abalone, of bank-marketing, and of the model study's largest datasets.
SHAPES = [
    Epochs(2506, [7, 11, 11, 11, 11, 1], binary=False, epochs=100),
    Epochs(6346, [7, 21, 21, 21, 1], binary=True, epochs=40),
    Epochs(30000, [20, 48, 48, 48, 1], binary=False, epochs=20),
]


def peer(module: str, *arguments: Any) -> Run:
    return importlib.import_module(f"bench.{module}").prepare(*arguments)


def jax_styles(module: str, case: Any) -> list[Contender]:
    return [
        Contender("JAX", partial(peer, module, case, transposed, threaded), layout + code)
        for transposed, layout in ((False, "rows × units"), (True, "units × rows"))
        for threaded, code in ((True, ""), (False, ", one-thread code"))
    ]


def _case(shape: Epochs) -> Case:
    contenders = [
        Contender(OURS, partial(prepare_fairtrial, shape)),
        Contender("PyTorch", partial(peer, "mlp_torch", shape)),
        Contender("scikit-learn", partial(peer, "mlp_sklearn", shape)),
        *jax_styles("mlp_jax", shape),
    ]
    name = f"{shape.rows} rows {'-'.join(map(str, shape.sizes))}"
    return Case(name, contenders, tolerance=0.005, operations=shape.operations if shape is SHAPES[-1] else None)


WORK = Work("mlp", lambda: list(map(_case, SHAPES)), {"PyTorch": 12, "scikit-learn": 10, "JAX": 2.5}, ["JAX"])
