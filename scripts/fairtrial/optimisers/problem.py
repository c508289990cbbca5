"""All that engines, the monitor and the objective know of what is being trained: a network, its rows and its loss."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from fairtrial.errors import UserError
from fairtrial.kernels.batches import NO_DECK, make_deck, reshuffle
from fairtrial.kernels.layout import Rows, make_network, pack_rows
from fairtrial.kernels.lookups import CodedRows, code_rows, coded_losses
from fairtrial.kernels.losses import loss_and_gradient, population_loss, residuals_and_jacobian
from fairtrial.kernels.passes import outputs
from fairtrial.optimisers.losses import CrossEntropy, Loss, SquaredError
from fairtrial.optimisers.settings import NetworkSettings
from fairtrial.optimisers.trial_data import TrialData

TRAINING, VALIDATION, TEST = range(3)
MAX_JACOBIAN_CELLS = 200_000_000
_MOST_WEIGHTS_CODED = 2**13  # Beyond that, few measurements are held at a time.


class Problem:
    """Weights are contiguous float32. `batches` gives the rows of each; with a `shuffle_seed` they are dealt anew."""

    def __init__(
        self,
        data: TrialData,
        hidden: list[int],
        settings: NetworkSettings,
        batches: list[int],
        shuffle_seed: int | None = None,
    ) -> None:
        classifies = data.task == "classification" and settings.loss == CrossEntropy.name
        self.loss: Loss = CrossEntropy() if classifies else SquaredError(settings.output)
        self.data = data = replace(data, targets=self.loss.coded(data.targets))
        self.sizes = [data.inputs.shape[1], *hidden, data.targets.shape[1]]
        self.network = make_network(self.sizes, settings.hidden, self.loss.output)
        self.size = int(self.network.weight_starts[-1])
        self.parts = data.parts()
        training = self.parts[TRAINING]
        self.batches = pack_rows(*training, batches)
        self.deck = NO_DECK if shuffle_seed is None or len(batches) == 1 else make_deck(*training, shuffle_seed)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [shape for fan_in, units in pairwise(self.sizes) for shape in ((fan_in, units), (units,))]

    def begin_epoch(self, epoch: int) -> None:
        reshuffle(self.deck, epoch, self.batches)

    def losses(self, members: np.ndarray, batch: int) -> np.ndarray:
        losses = np.empty(len(members))
        population_loss(self.network, members, self.batches, batch, losses)
        return losses

    def loss_and_gradient(self, weights: np.ndarray, batch: int) -> tuple[float, np.ndarray]:
        gradient = np.empty_like(weights)
        loss = loss_and_gradient(self.network, weights, self.batches, batch, gradient)
        return loss, gradient.astype(np.float64)

    def residuals_and_jacobian(self, weights: np.ndarray, batch: int) -> tuple[np.ndarray, np.ndarray]:
        if (cells := int(self.batches.counts[batch]) * self.sizes[-1] * self.size) > MAX_JACOBIAN_CELLS:
            raise UserError(
                f"The Jacobian would have {cells:,} entries, and the limit is {MAX_JACOBIAN_CELLS:,}. "
                "Give the method a smaller batch_size, or use a smaller network."
            )
        return residuals_and_jacobian(self.network, weights, self.batches, batch)

    def errors(self, members: np.ndarray, part: int, in_bulk: bool) -> np.ndarray:
        """The error of each row of weights on the training, the validation or the test rows, in float64.

        `in_bulk` can be faster for many members, and slower for few. It rounds differently, so a run keeps to one way.
        """
        losses = np.empty(len(members))
        if in_bulk and self._coded_sets:
            coded_losses(self.network, members, self._coded_sets[part], losses)
        else:
            population_loss(self.network, members, self._sets, part, losses)
        return losses * self.loss.error_scale(self.data.counts[part], self.sizes[-1])

    def mean_predictor_error(self, part: int) -> float:
        return self.loss.mean_predictor_error(self.parts[TRAINING][1], self.parts[part][1])

    def test_arrays(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        inputs, truth = self.parts[TEST]
        answers = outputs(self.network, weights, pack_rows(inputs, truth[:, :0]))
        return {"test_truth": truth} | self.loss.test_arrays(answers, truth)

    @cached_property
    def _sets(self) -> Rows:
        return pack_rows(self.data.inputs, self.data.targets, self.data.counts)

    @cached_property
    def _coded_sets(self) -> list[CodedRows]:
        """Empty where nothing would be gained."""
        if self.size > _MOST_WEIGHTS_CODED or not (training := code_rows(self.network, *self.parts[0])).codes.size:
            return []
        return [training, *(code_rows(self.network, *part) for part in self.parts[1:])]
