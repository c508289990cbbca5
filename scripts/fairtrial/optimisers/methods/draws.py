"""Random numbers that a compiled loop can draw many at a time: no state, no branches and no library calls."""

import math

import numpy as np

from fairtrial.optimisers.methods.built_in import rule_part

_ONE, _HALF = np.float32(1), np.float32(0.5)
_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)
# Coefficients of two series, the highest power first.
_LOG_SERIES = tuple(np.float32(2 / power) for power in (9, 7, 5, 3, 1))
_SINE_SERIES = tuple(np.float32((-1) ** n / math.factorial(2 * n + 1)) for n in (5, 4, 3, 2, 1, 0))


@rule_part
def new_stream(rng: np.random.Generator) -> np.uint64:
    return np.uint64(rng.random() * 2.0**53)


@rule_part
def two_uniforms(stream: np.uint64, index: int) -> tuple[np.float32, np.float32]:
    """Each strictly between 0 and 1, from the `index`-th output of SplitMix64 (Steele, Lea and Flood 2014)."""
    z = stream + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    high, low = np.int32(z >> np.uint64(41)), np.int32(z & np.uint64(2**23 - 1))
    unit = np.float32(2.0**-23)
    return (np.float32(high) + _HALF) * unit, (np.float32(low) + _HALF) * unit


@rule_part
def _odd_series(x: np.float32, coefficients: tuple[np.float32, ...]) -> np.float32:
    total = np.float32(0)
    for coefficient in coefficients:
        total = total * (x * x) + coefficient
    return total * x


@rule_part
def exponential(uniform: np.float32) -> np.float32:
    """−ln u. With u = 2ⁿm, m near 1, and s = (m − 1)/(m + 1): ln u = n · ln 2 + 2(s + s³/3 + s⁵/5 + …)."""
    bits = np.float32(uniform).view(np.int32)
    n = np.int32((bits - _ROOT_HALF_BITS) >> 23)
    m = np.int32(bits - (n << 23)).view(np.float32)
    return -np.float32(n) * np.float32(math.log(2)) - _odd_series((m - _ONE) / (m + _ONE), _LOG_SERIES)


@rule_part
def normal(for_radius: np.float32, for_angle: np.float32) -> np.float32:
    """A standard normal number from two uniform ones (Box and Muller 1958)."""
    radius = np.sqrt(np.float32(2) * exponential(for_radius))
    return radius * _odd_series(np.float32(math.pi) * (for_angle - _HALF), _SINE_SERIES)
