"""Lets a `torch.optim.Optimizer` take part as it is.

PyTorch is not imported here, or every run would have it in its key and load it. Such a class has loaded it already.
"""

import inspect
import math
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from fairtrial.kernels.layout import layer_matrices
from fairtrial.optimisers.problem import Objective, Optimiser

# By a function's name in PyTorch, the place of its first factor among the arguments.
_PRODUCTS = dict.fromkeys(["mm", "bmm", "mv", "matmul", "linalg_matmul"], 0) | dict.fromkeys(
    ["addmm", "addmm_", "addmv", "addmv_", "baddbmm", "baddbmm_"], 1
)
# Multiply-adds for a matrix with sides s ≤ l, over s²l: about half the flops in Golub and Van Loan's book.
_DECOMPOSITIONS = {
    **{"cholesky": 1 / 6, "lu": 1 / 3, "lu_factor": 1 / 3, "solve": 1 / 3, "inv": 1, "inverse": 1, "lstsq": 1},
    **{"qr": 2, "eigh": 4.5, "svd": 10, "pinv": 11, "pinverse": 11, "eig": 12},
}


def is_torch_optimiser(loaded: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(loaded, type) and issubclass(loaded, torch.optim.Optimizer)


def adapted(loaded: Any) -> Callable[..., Optimiser]:
    """What makes an optimiser from weights, a generator and params."""
    if not is_torch_optimiser(loaded):
        return loaded
    _warm_up()
    return partial(TorchOptimiser, loaded)


@cache
def _warm_up() -> None:
    """The first optimiser of a process imports much of PyTorch, which must not count among a run's seconds."""
    torch = sys.modules["torch"]
    torch.optim.SGD([torch.zeros(1)]).step()


class TorchOptimiser:
    """Each layer is one float32 tensor, units × (inputs + 1), whose last column holds the biases.

    As is usual in PyTorch, the loss is the mean over the batch's rows.
    """

    def __init__(self, torch_class: type, weights: np.ndarray, rng: np.random.Generator, /, **params: Any) -> None:
        self.torch, self.create = sys.modules["torch"], partial(torch_class, **params)
        self.start, self.seed = weights, int(rng.integers(2**63))
        self.optimiser: Any = None

    def _begin(self, objective: Objective) -> None:
        torch, shapes = self.torch, objective.shapes
        torch.manual_seed(self.seed)
        self.sizes = [shapes[0][0], *(units for (units,) in shapes[1::2])]
        self.layers = [torch.nn.Parameter(tensor) for tensor in self._tensors(self.start)]
        self.optimiser = self.create(self.layers)
        self.takes_closure = bool(inspect.signature(self.optimiser.step).parameters)
        self.counter = _algebra_counter(torch, objective.charge)

    def step(self, objective: Objective) -> np.ndarray:
        if self.optimiser is None:
            self._begin(objective)
        scored: dict[bytes, tuple[float, np.ndarray]] = {}

        def closure() -> Any:
            weights = self._weights()
            if (point := weights.tobytes()) not in scored:
                scored[point] = objective.loss_and_gradient(weights)
            loss, gradient = scored[point]
            for layer, slopes in zip(self.layers, self._tensors(gradient / objective.rows), strict=True):
                layer.grad = slopes.to_sparse() if isinstance(self.optimiser, self.torch.optim.SparseAdam) else slopes
            return self.torch.tensor(loss / objective.rows)

        self._switch("train")
        closure()  # Some optimisers expect gradients beforehand. One that asks for these again is not charged twice.
        with self.counter:
            self.optimiser.step(*[closure] * self.takes_closure)
        self._switch("eval")
        return self._weights()

    def _switch(self, mode: str) -> None:
        """Schedule-free optimisers train at one point, and are judged at another."""
        if callable(method := getattr(self.optimiser, mode, None)):
            method()

    def _tensors(self, vector: np.ndarray) -> list[Any]:
        matrices = layer_matrices(self.sizes, vector)
        return [self.torch.from_numpy(np.array(matrix.T, np.float32, order="C")) for matrix in matrices]

    def _weights(self) -> np.ndarray:
        return np.concatenate([layer.detach().numpy().T.ravel() for layer in self.layers])


def _algebra_counter(torch: Any, charge: Callable[[float], None]) -> Any:
    """A context that charges PyTorch's algebra. Its own FlopCounterMode is far slower, and skips decompositions."""

    class Counter(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
            result = function(*args, **(kwargs or {}))
            if cost := _multiply_adds(getattr(function, "__name__", ""), [*args, *(kwargs or {}).values()], result):
                charge(cost)
            return result

    return Counter()


def _multiply_adds(name: str, args: list[Any], result: Any) -> float:
    if name in _PRODUCTS:
        return result.numel() * args[_PRODUCTS[name]].shape[-1]
    if name in ("dot", "vdot"):
        return args[0].numel()
    if name == "tensordot":
        return math.sqrt(args[0].numel() * args[1].numel() * result.numel())
    if name == "einsum":
        # Each combination of indices takes one. That is exact for two factors, and errs high for more.
        factors = args[1] if isinstance(args[1], list | tuple) else args[1:]
        terms = args[0].replace(" ", "").replace("...", "").partition("->")[0].split(",")
        lengths = {
            index: length
            for term, factor in zip(terms, factors, strict=False)
            for index, length in zip(reversed(term), reversed(factor.shape), strict=False)
        }
        return math.prod(lengths.values()) if len(terms) > 1 else 0
    if factor := _DECOMPOSITIONS.get(name.removeprefix("linalg_").removesuffix("_ex")):
        return factor * args[0].numel() * min(args[0].shape[-2:])
    return 0
