"""A few weights to full precision, by nonlinear least squares on the steps."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import approx_fprime, least_squares
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from graphdyn.data import Windows
from graphdyn.errors import DivergenceError, OptionError
from graphdyn.models import Model
from graphdyn.training.closed_form import ClosedForm, Job, Steps, batches, weak_form
from graphdyn.training.optimizer import named_weights

MOST_WEIGHTS = 200
_ROWS, _EVALUATIONS = 2000, 25


class _OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class GaussNewton(ClosedForm):
    """Fits the weights whose names contain one of `weights`, and leaves all others.

    The Jacobian is taken by differences, so any layer or physics will do, but it costs one pass
    for each number.
    """

    name = "gauss_newton"

    weights: Sequence[str] = ("composer",)
    window: int | None = None
    """As for `Linear`."""

    def size(self, model: Model) -> int:
        return sum(weight.numel() for weight in named_weights(model, self.weights))

    def check(self, model: Model, data: Windows) -> None:
        if not 0 < self.size(model) <= MOST_WEIGHTS:
            raise OptionError(
                f"Gauss-Newton takes 1 to {MOST_WEIGHTS} numbers, but the weights named "
                f"{list(self.weights)} hold {self.size(model)}."
            )

    def solve(self, job: Job) -> None:
        model, weights = job.model, named_weights(job.model, self.weights)
        weak = weak_form(self.window, model, job.data.training)
        (batch,) = batches(model, job.data.training, weak, _ROWS * (4 if weak else 1), sample=True)
        steps = Steps(model, batch, weak)
        best = start = parameters_to_vector(weights).double().cpu().numpy().copy()
        # The residuals are divided by their first size, so that the tolerances are relative.
        least = size = float(steps.defects().norm())
        if not np.isfinite(size):
            raise DivergenceError("The model is not finite on the data with its first guesses.")

        def residuals(values: np.ndarray) -> np.ndarray:
            nonlocal best, least
            if job.is_late:
                raise _OutOfTime
            _assign(weights, values)
            defects = steps.defects().flatten()
            if defects.norm() < least:
                best, least = values.copy(), float(defects.norm())
            # The small second term holds numbers that the data does not determine.
            return np.concatenate([defects.cpu().numpy() / size, 1e-7 * (values - start)])

        if size > 0:
            difference = torch.finfo(model.like.dtype).eps ** 0.5
            with suppress(_OutOfTime):
                least_squares(
                    residuals,
                    start,
                    lambda values: approx_fprime(values, residuals, difference * (1 + abs(values))),
                    ftol=1e-4,
                    gtol=1e-14,
                    max_nfev=_EVALUATIONS,
                )
        _assign(weights, best)


def _assign(weights: Sequence[Tensor], values: np.ndarray) -> None:
    parts = torch.from_numpy(values).split([weight.numel() for weight in weights])
    for weight, part in zip(weights, parts, strict=True):
        weight.copy_(part.view_as(weight))
