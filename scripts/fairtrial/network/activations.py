"""What units compute, and their slopes, on whole vectors."""

import math

from fairtrial.network.vectors import LANES, Value, cases, emitted, loop

LINEAR, RELU, LOGISTIC, ELLIOTT = range(4)
ACTIVATIONS = {"linear": LINEAR, "relu": RELU, "logistic": LOGISTIC, "elliott": ELLIOTT}

# ln 2 in two parts, the first short enough for its multiples to be exact (Cody and Waite 1980).
LN2_HIGH = 355 / 512
LN2_LOW = math.log(2) - LN2_HIGH
# Adding this rounds a float32 to a whole number n, and leaves the exponent field of 2ⁿ in the lowest bits.
ROUNDER = 1.5 * 2**23 + 127
IN_STEP = 4
"""Vectors that are squashed together. Every layer has room for a multiple of this."""


def _exp_of_negative(x: Value) -> tuple[Value, Value, Value]:
    """2ⁿ, p and q such that e⁻ˣ = 2ⁿ·p/q. x is held within −88 and 87, and NaN stays NaN.

    With r = x + n·ln 2, which is at most ln(2)/2 in size, p/q is Padé's cubic approximant of e⁻ʳ: off by under 1e-8.
    """
    x = x.at_least(-88.0).at_most(87.0)
    rounded = x.times_plus(-1 / math.log(2), ROUNDER)
    n = rounded - ROUNDER
    r = n.times_plus(LN2_LOW, n.times_plus(LN2_HIGH, x))
    even, odd = (r * r).times_plus(1 / 10, 1.0), (r * r).times_plus(1 / 120, 1 / 2)
    return (rounded.reinterpret() << 23).reinterpret(), (-r).times_plus(odd, even), r.times_plus(odd, even)


def exp(x: Value) -> Value:
    power, p, q = _exp_of_negative(-x)
    return power * (p / q)


def logistic(x: Value) -> Value:
    """1/(1 + e⁻ˣ), with a relative error below 5e-7 from x = −87 up; below that it is under 2e-38."""
    power, p, q = _exp_of_negative(x)
    return q / power.times_plus(p, q)


def slope(activation: int, y: Value) -> Value:
    """The derivative of a unit whose output is y."""
    if activation == LOGISTIC:
        return y * (1.0 - y)
    if activation == ELLIOTT:
        return (1.0 - abs(y)) * (1.0 - abs(y))
    return y.like(1.0).only_where(y.compare(">", 0.0)) if activation == RELU else y.like(1.0)


@emitted()
def squash(activation: Value, values: Value, vectors: Value) -> None:
    """Apply a logistic or Elliott unit in place. The other two are part of the matrix product.

    Each vector is a long chain of dependent instructions, so several go in step.
    """
    for known in cases(activation, [LOGISTIC, ELLIOTT]):
        with loop((vectors + (IN_STEP - 1)) // IN_STEP) as index:
            place = values + index * IN_STEP * LANES
            x = place.load(IN_STEP * LANES)
            place.store(logistic(x) if known == LOGISTIC else x / (abs(x) + 1.0))


@emitted()
def replace_by_slopes(activation: Value, values: Value, vectors: Value) -> None:
    """Turn outputs into slopes in place. ReLU outputs are left, since they serve as a mask as they are."""
    for known in cases(activation, [LINEAR, LOGISTIC, ELLIOTT]):
        with loop(vectors) as index:
            place = values + index * LANES
            place.store(slope(known, place.load()))
