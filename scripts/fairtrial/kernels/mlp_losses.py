"""The MLP's losses. One output is a response or a two-class logit; more are logits, and the target is the class."""

from numba import float32

from fairtrial.kernels.activations import exp, log1p, logistic, softmax_parts
from fairtrial.kernels.layout import PANEL, real_rows
from fairtrial.kernels.vectors import FLOATS, LANES, Value, cases, emitted, loop, variable

SQUARED, BINARY, SOFTMAX = LOSSES = range(3)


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


@emitted(float32)
def panel_loss(loss: Value, outputs: Value, targets: Value, units: Value, remaining: Value) -> Value:
    """The sum of squared errors, or of cross-entropies in nats, over one panel."""
    total = variable(units.constant(0.0))
    for known in cases(loss, LOSSES):
        for offset, real in real_rows(remaining):
            losses = row_losses(known, outputs + offset, units, PANEL, (targets + offset).load())
            total.set(total.get() + losses.only_where(real))
    return total.get().total()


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


@emitted()
def replace_by_deltas(
    loss: Value, outputs: Value, targets: Value, units: Value, remaining: Value, scale: Value
) -> None:
    """Replace one panel's outputs by the derivative of `scale` times their loss."""
    for known in cases(loss, LOSSES):
        for offset, real in real_rows(remaining):
            target = (targets + offset).load()
            write_deltas(known, outputs + offset, units, PANEL, target, scale.spread().only_where(real))


@emitted()
def weigh_deltas(deltas: Value, weights: Value, units: Value) -> None:
    """Multiply one panel's deltas by the weights of its rows."""
    for offset in range(0, PANEL, LANES):
        weight = (weights + offset).load()
        with loop(units) as unit:
            place = deltas + offset + unit * PANEL
            place.store(place.load() * weight)
