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


def exp(x: Value) -> Value:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ln(2)/2, by Taylor's series. x is held within −87 and 88, and NaN stays NaN."""
    x = x.at_least(-87.0).at_most(88.0)
    rounded = x.times_plus(1 / math.log(2), ROUNDER)
    n = rounded - ROUNDER
    r = n.times_plus(-LN2_LOW, n.times_plus(-LN2_HIGH, x))
    series = x.like(1 / math.factorial(6))
    for power in reversed(range(6)):
        series = series.times_plus(r, 1 / math.factorial(power))
    return series * (rounded.reinterpret() << 23).reinterpret()


def logistic(x: Value) -> Value:
    """1/(1 + e⁻ˣ), with a relative error below 5e-7 from x = −87 up; below that it is under 2e-38."""
    return 1.0 / (exp(-x) + 1.0)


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

    Each vector is a long chain of dependent instructions, so four go in step. There must be room for a multiple of 4.
    """
    for known in cases(activation, [LOGISTIC, ELLIOTT]):
        with loop((vectors + 3) >> 2) as index:
            place = values + index * 4 * LANES
            x = place.load(4 * LANES)
            place.store(logistic(x) if known == LOGISTIC else x / (abs(x) + 1.0))


@emitted()
def replace_by_slopes(activation: Value, values: Value, vectors: Value) -> None:
    """Turn outputs into slopes in place. ReLU outputs are left, since they serve as a mask as they are."""
    for known in cases(activation, [LINEAR, LOGISTIC, ELLIOTT]):
        with loop(vectors) as index:
            place = values + index * LANES
            place.store(slope(known, place.load()))
