"""MLP epochs in PyTorch: tensors in memory, no modules or loaders, one gather an epoch, and fused Adam."""

import numpy as np
import torch
from torch.nn import functional

from bench.case import Run
from bench.mlp_case import BATCH_SIZE, Epochs


def prepare(case: Epochs) -> Run:
    torch.set_num_threads(1)
    x, y, x_validation, y_validation = map(torch.from_numpy, case.data)
    y, y_validation = y[:, None], y_validation[:, None]
    start, orders = case.start[0], torch.from_numpy(case.start[1])
    measure = functional.binary_cross_entropy_with_logits if case.binary else functional.mse_loss

    def run() -> np.ndarray:
        layers = [[torch.tensor(array, requires_grad=True) for array in layer] for layer in start]
        adam = torch.optim.Adam([tensor for layer in layers for tensor in layer], fused=True)

        def loss(values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
            for weights, biases in layers[:-1]:
                values = torch.addmm(biases, values, weights).relu_()
            return measure(torch.addmm(layers[-1][1], values, layers[-1][0]), targets)

        history = []
        for order in orders:
            batches = (tensor.index_select(0, order).split(BATCH_SIZE) for tensor in (x, y))
            for batch in zip(*batches, strict=True):
                adam.zero_grad()
                loss(*batch).backward()
                adam.step()
            with torch.inference_mode():
                history.append(loss(x_validation, y_validation).item())
        return np.array(history) if case.binary else np.sqrt(history)

    return run
