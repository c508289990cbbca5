"""The modern MLP in PyTorch: tensors in memory, no modules or loaders, one gather an epoch, and fused AdamW.

The tests take their gradients from here too.
"""

import math

import numpy as np
import torch
from torch.nn import functional

from bench.case import Run
from bench.modern_case import Fit, tensors
from fairtrial.kernels.activations import BINARY, SQUARED
from fairtrial.kernels.modern_layout import CODES, TARGET, WEIGHT, Shape
from fairtrial.kernels.modern_parts import RELU
from fairtrial.kernels.modern_steps import DECAY_FACTOR, RATE_FACTOR, WEIGHTS, Step
from fairtrial.models.methods.modern_recipe import BETA1


def outputs(
    shape: Shape, weights: list[torch.Tensor], rows: torch.Tensor, keys: tuple | None = None, dropout: float = 0
) -> torch.Tensor:
    """`keys` are those of the hidden units and of the rows. Multiplying them is faster than PyTorch's dropout."""
    layers = len(shape.units)
    scales, frequencies, phases, shares, *embeddings = weights[2 * layers :]
    inputs = [rows[:, shape.columns - shape.plain - shape.numeric :]]
    if shape.numeric and shape.waves:
        columns = rows[:, shape.columns - shape.numeric :].T[:, None]
        waves = torch.addcmul(phases * math.tau, frequencies * math.tau, columns).sin()
        inputs.append(torch.bmm(shares, waves).flatten(0, 1).T)
    inputs += [embedding[rows[:, column].long()] for column, embedding in enumerate(embeddings, CODES)]
    values = torch.addmm(weights[1], torch.cat(inputs, 1), scales[:, None] * weights[0])
    for layer in range(1, layers):
        values = functional.relu(values) if shape.activation == RELU else functional.silu(values)
        if keys:
            kept = keys[1][:, None] * keys[0][layer - 1] >= int(np.float32(dropout - 0.5) * 2**32)
            values = values * (kept / (1 - dropout))
        values = torch.addmm(weights[2 * layer + 1], values, weights[2 * layer])
    return values


def mean_loss(loss: int, values: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    target, weight = rows[:, TARGET], rows[:, WEIGHT]
    if loss == BINARY:
        return functional.binary_cross_entropy_with_logits(values[:, 0], target, weight)
    if loss == SQUARED:
        return (functional.mse_loss(values[:, 0], target, reduction="none") * weight).mean()
    return (functional.cross_entropy(values, target.long(), reduction="none") * weight).mean()


def prepare(case: Fit) -> Run:
    torch.set_num_threads(1)
    training, (batches, unit_keys, row_keys) = case.start[0], map(torch.from_numpy, case.start[1:])
    model, shape = case.model, case.model.shape_
    table, validation = torch.from_numpy(training.rows.table), torch.from_numpy(training.validation.table)
    start, rates, decays = (tensors(shape, training.state[row]) for row in (WEIGHTS, RATE_FACTOR, DECAY_FACTOR))
    factors = [(float(rate.max()), float(decay.max())) for rate, decay in zip(rates, decays, strict=True)]
    betas, kinds = (BETA1, model.recipe.beta2), sorted(set(factors))

    def run() -> np.ndarray:
        weights = [torch.tensor(part.copy(), requires_grad=True) for part in start]
        averages = [torch.zeros_like(part) for part in weights]
        groups = [{"params": [w for w, own in zip(weights, factors, strict=True) if own == kind]} for kind in kinds]
        adam, history, count = torch.optim.AdamW(groups, betas=betas, fused=True), [], 0
        for epoch, steps in enumerate(training.schedule.tolist()):
            gathered = table.index_select(0, batches[epoch].ravel()).chunk(len(steps))
            for rows, keys, step in zip(gathered, row_keys[epoch], map(Step._make, steps), strict=True):
                count += 1
                rate = step.rate * (1 - betas[0] ** count) / math.sqrt(1 - betas[1] ** count)  # PyTorch corrects it.
                for group, (rate_factor, decay_factor) in zip(adam.param_groups, kinds, strict=True):
                    group["lr"] = rate * rate_factor
                    group["weight_decay"] = step.decay * decay_factor / group["lr"]
                adam.zero_grad()
                values = outputs(shape, weights, rows, (unit_keys[epoch], keys), step.dropout)
                mean_loss(model.loss_, values, rows).backward()
                adam.step()
                with torch.no_grad():
                    torch._foreach_lerp_(averages, weights, step.averaging)
            with torch.inference_mode():
                values = outputs(shape, averages, validation)
                values = values if case.binary else values.clamp(*model.range_)
                history.append(mean_loss(model.loss_, values, validation).item() * len(validation))
        return np.array(history) if case.binary else np.sqrt(history)

    return run
