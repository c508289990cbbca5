"""This core's float32 matrix-multiply rate: the best that any installed library reaches on large square matrices."""

import contextlib
import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

SIZES = 512, 1024
OPERATIONS = 4 * max(SIZES) ** 3
"""Of each function that `products` gives."""


def _numpy(a: np.ndarray) -> Callable[[], Any]:
    return functools.partial(np.matmul, a, a.copy(), out=a.copy())


def _torch(a: np.ndarray) -> Callable[[], Any]:
    torch = importlib.import_module("torch")
    return functools.partial(torch.mm, torch.tensor(a), torch.tensor(a), out=torch.tensor(a))


def _jax(a: np.ndarray) -> Callable[[], Any]:
    jax = importlib.import_module("jax")
    multiply, left, right = jax.jit(jax.numpy.matmul), jax.numpy.array(a), jax.numpy.array(a)
    return lambda: multiply(left, right).block_until_ready()


def _repeat(product: Callable[[], Any], times: int) -> None:
    for _ in range(times):
        product()


def products() -> dict[str, Callable[[], None]]:
    found: dict[str, Callable[[], None]] = {}
    for size in SIZES:
        a = np.random.default_rng(0).random((size, size), np.float32)
        for library, prepare in [("NumPy", _numpy), ("PyTorch", _torch), ("JAX", _jax)]:
            with contextlib.suppress(ModuleNotFoundError):
                product = prepare(a)
                product()
                found[f"{library}, {size} × {size}"] = functools.partial(_repeat, product, OPERATIONS // (2 * size**3))
    return found
