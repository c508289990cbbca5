"""The parts of the modern MLP's training that are not parameters. docs/modern-mlp.md says what each is worth."""

import math
from dataclasses import dataclass

import numpy as np

from fairtrial.network.modern_layout import Shape
from fairtrial.network.modern_steps import Step, make_state
from fairtrial.network.modern_units import SILU

EPSILON = 1e-8


@dataclass(frozen=True)
class Recipe:
    robust_scaling: bool = True
    waves: int = 8
    activation: int = SILU
    beta1: float = 0.9
    beta2: float = 0.95
    schedule: str = "cosine"
    warm: float = 0.1
    scale_rate: float = 6
    wave_rate: float = 0.1
    share_rate: float = 0.1
    share_init: float = 0.58
    bias_rate: float = 0.1
    embedding_rate: float = 1
    embedding_init: float = 0.0
    embedding_decay: float = 1
    dimensions: int = 8
    min_count: int = 2
    clip: bool = True
    gain: float = 1.4
    first_gain: float = 1.4
    last_gain: float = 1.0
    bias_init: float = 0.5
    scale_decay: float = 6
    first_rate: float = 1
    last_rate: float = 1
    fade: float = 0.5
    steps: int = 16
    min_batch: int = 16
    wave_decay: float = 0.01

    def start(self, shape: Shape, sigma: float, rng: np.random.Generator) -> np.ndarray:
        """The state before the first update."""
        vectors = np.zeros((3, shape.starts[-1]), np.float32)
        parts = list(zip(*map(shape.split, vectors), strict=True))
        layers = len(shape.units)
        for index, (weights, rates, decays) in enumerate(parts[:layers]):
            unit = 1 / math.sqrt(max(1, len(weights) - 1))
            last = index == layers - 1
            weights[:-1] = rng.normal(
                0, unit * (self.last_gain if last else self.gain if index else self.first_gain), weights[:-1].shape
            )
            weights[-1] = rng.normal(0, 0 if last else self.bias_init, weights.shape[1])
            rates[:-1], rates[-1], decays[:-1] = (
                unit * (self.last_rate if last else 1 if index else self.first_rate),
                self.bias_rate,
                1,
            )
        weights, rates, decays = parts[layers]
        weights[:], rates[:], decays[:] = 1, self.scale_rate, self.scale_decay
        weights, rates, decays = parts[layers + 1]
        weights[..., 0] = rng.normal(0, sigma, weights.shape[:2])
        weights[..., 1] = rng.uniform(-0.5, 0.5, weights.shape[:2])
        weights[..., 2:] = rng.normal(0, self.share_init / math.sqrt(max(1, shape.waves)), weights[..., 2:].shape)
        rates[..., 0], rates[..., 1], rates[..., 2:], decays[:] = (
            self.wave_rate,
            self.wave_rate / (2 * math.pi),
            self.share_rate,
            self.wave_decay,
        )
        for weights, rates, decays in parts[layers + 2 :]:
            weights[1:] = (
                np.eye(weights.shape[1])
                if len(weights) - 1 == weights.shape[1]
                else rng.normal(0, self.embedding_init, weights[1:].shape)
            )
            rates[:], decays[:] = self.embedding_rate, self.embedding_decay
        return make_state(*vectors)

    def steps_of(self, updates: int, rate: float, decay: float, dropout: float) -> np.ndarray:
        """A row for each update, with the columns of `Step`."""
        count = np.arange(1, updates + 1)
        t = (count - 0.5) / updates
        rates = (
            rate
            * {
                "cosine": np.minimum(1, t / self.warm) * (1 + np.cos(np.pi * t)) / 2,
                "linear": np.minimum(t / self.warm, (1 - t) / (1 - self.warm)),
                "cycles": (1 - np.cos(2 * np.pi * np.log2(1 + 15 * t))) / 2,
                "constant": np.full(updates, 0.5),
            }[self.schedule]
        )
        fading = (1 + np.cos(np.pi * np.clip((t - self.fade) / (1 - self.fade + 1e-9), 0, 1))) / 2
        root, ones = np.sqrt(1 - self.beta2**count), np.ones(updates)
        step = Step(
            rates * root / (1 - self.beta1**count),
            EPSILON * root,
            self.beta1 * ones,
            self.beta2 * ones,
            rates * decay * fading,
            dropout * fading,
        )
        return np.column_stack(step).astype(np.float32)
