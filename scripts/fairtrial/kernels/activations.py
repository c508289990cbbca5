"""What units compute, a model's losses, and the slopes of both, on whole vectors."""

import math

from fairtrial.kernels.vectors import FLOATS, LANES, Value, cases, emitted, loop, variable

LINEAR, RELU, LOGISTIC, ELLIOTT, TANH, LOGITS = range(6)
ACTIVATIONS = {"linear": LINEAR, "relu": RELU, "logistic": LOGISTIC, "elliott": ELLIOTT, "tanh": TANH}
OUTPUTS = ACTIVATIONS | {"softmax": LOGITS}
"""A softmax layer gives its logits, and leaves the rest to the loss."""

# ln 2 in two parts, the first short enough for its multiples to be exact (Cody and Waite 1980).
LN2_HIGH = 355 / 512
LN2_LOW = math.log(2) - LN2_HIGH
# Adding this rounds a float32 to a whole number n, and leaves the exponent field of 2ⁿ in the lowest bits.
ROUNDER = 1.5 * 2**23 + 127
IN_STEP = 4
"""Vectors that are squashed together. Every layer has room for a multiple of this."""
SQUARED, BINARY, SOFTMAX = LOSSES = range(3)
"""A model's losses. One output is a response or a two-class logit; more are logits, and the target is the class."""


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


def tanh(x: Value) -> Value:
    """(1 − e⁻²ˣ)/(1 + e⁻²ˣ), off by under 3e-7."""
    power, p, q = _exp_of_negative((x + x).at_least(-40.0))
    return (-power).times_plus(p, q) / power.times_plus(p, q)


def log1p(x: Value) -> Value:
    """ln(1 + x) for x ≥ 0: with 1 + x = 2ⁿ(1 + f) and s = f/(2 + f), it is n·ln 2 + 2(s + s³/3 + s⁵/5 + …)."""
    whole = (((x + 1.0) * math.sqrt(2)).reinterpret() >> 23) - 127
    shrink = ((127 - whole) << 23).reinterpret()
    f = x.times_plus(shrink, shrink - 1.0)
    s = f / (f + 2.0)
    series = x.like(2 / 9)
    for power in (7, 5, 3, 1):
        series = series.times_plus(s * s, 2 / power)
    return whole.convert("sitofp", FLOATS).times_plus(math.log(2), series * s)


def softmax_parts(logits: Value, units: Value, step: int) -> tuple[Value, Value]:
    """The largest logit m, and Σ exp(logit − m). Each unit's vector lies `step` after the last."""
    largest, total = variable(logits.load()), variable(units.constant(0.0))
    with loop(units) as unit:
        largest.set(largest.get().at_least((logits + unit * step).load()))
    with loop(units) as unit:
        total.set(total.get() + exp((logits + unit * step).load() - largest.get()))
    return largest.get(), total.get()


_SQUASHES = {LOGISTIC: logistic, ELLIOTT: lambda x: x / (abs(x) + 1.0), TANH: tanh}


def slope(activation: int, y: Value) -> Value:
    """The derivative of a unit whose output is y."""
    if activation == LOGISTIC:
        return y * (1.0 - y)
    if activation == TANH:
        return (-y).times_plus(y, 1.0)
    if activation == ELLIOTT:
        return (1.0 - abs(y)) * (1.0 - abs(y))
    return y.like(1.0).only_where(y.compare(">", 0.0)) if activation == RELU else y.like(1.0)


@emitted()
def squash(activation: Value, values: Value, vectors: Value) -> None:
    """Apply a bounded unit in place. Linear units and ReLU are part of the matrix product.

    Each vector is a long chain of dependent instructions, so several go in step.
    """
    for known in cases(activation, _SQUASHES):
        with loop((vectors + (IN_STEP - 1)) // IN_STEP) as index:
            place = values + index * IN_STEP * LANES
            place.store(_SQUASHES[known](place.load(IN_STEP * LANES)))


@emitted()
def replace_by_slopes(activation: Value, values: Value, vectors: Value) -> None:
    """Turn outputs into slopes in place. ReLU outputs are left, since they serve as a mask as they are."""
    for known in cases(activation, [LINEAR, *_SQUASHES]):
        with loop(vectors) as index:
            place = values + index * LANES
            place.store(slope(known, place.load()))


def _is_class(target: Value, unit: Value) -> Value:
    return target.compare("==", unit.spread().convert("sitofp", FLOATS))


def row_losses(loss: int, outputs: Value, units: Value, stride: int, target: Value) -> Value:
    z = outputs.load()
    if loss == SQUARED:
        return (z - target) * (z - target)
    if loss == BINARY:
        return z.at_least(0.0) - z * target + log1p(exp(-abs(z)))
    largest, total = softmax_parts(outputs, units, stride)
    chosen = variable(z)
    with loop(units) as unit:
        chosen.set((outputs + unit * stride).load().only_where(_is_class(target, unit), chosen.get()))
    return largest - chosen.get() + log1p(total - 1.0)


def write_deltas(loss: int, outputs: Value, units: Value, stride: int, target: Value, scale: Value) -> None:
    """Replace one vector of each output, `stride` apart, by the derivative of its loss, times the vector `scale`."""
    if loss != SOFTMAX:
        delta = (outputs.load() - target) * 2.0 if loss == SQUARED else logistic(outputs.load()) - target
        outputs.store(delta * scale)
        return
    largest, total = softmax_parts(outputs, units, stride)
    with loop(units) as unit:
        place = outputs + unit * stride
        place.store(
            (exp(place.load() - largest) / total - target.like(1.0).only_where(_is_class(target, unit))) * scale
        )
