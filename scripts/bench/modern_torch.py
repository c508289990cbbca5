"""The modern MLP in PyTorch: tensors in memory, no modules or loaders, one gather an epoch, and fused AdamW.

The tests take their gradients from here too.
"""

import math

import numpy as np
import torch
from torch.nn import functional

from fairtrial.network.mlp_losses import BINARY, SQUARED
from fairtrial.network.modern_layout import CODES, TARGET, WEIGHT, Shape
from fairtrial.network.modern_units import RELU


def tensors(shape: Shape, vector: np.ndarray) -> list[np.ndarray]:
    """The parts of a weight vector, split further so that each has one rate and one decay."""
    parts, layers = shape.split(vector), len(shape.units)
    scales, waves, *embeddings = parts[layers:]
    dense = [piece for matrix in parts[:layers] for piece in (matrix[:-1], matrix[-1])]
    return [*dense, scales, waves[..., :1], waves[..., 1:2], waves[..., 2:].transpose(0, 2, 1), *embeddings]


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
        values = functional.relu(values) if shape.activation == RELU else ACT(values)
        if keys:
            kept = keys[1][:, None] * keys[0][layer - 1] >= int(np.float32(dropout - 0.5) * 2**32)
            values = values * (kept / (1 - dropout))
        values = torch.addmm(weights[2 * layer + 1], values, weights[2 * layer])
    return values


ACT = functional.mish


def mean_loss(loss: int, values: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    target, weight = rows[:, TARGET], rows[:, WEIGHT]
    if loss == BINARY:
        return functional.binary_cross_entropy_with_logits(values[:, 0], target, weight)
    if loss == SQUARED:
        return (functional.mse_loss(values[:, 0], target, reduction="none") * weight).mean()
    return (functional.cross_entropy(values, target.long(), reduction="none") * weight).mean()
