"""What a partly trained model's errors say about the data."""

from dataclasses import dataclass

from torch import Tensor

from graphdyn.data import Windows
from graphdyn.models import Model
from graphdyn.models.prediction import evaluating
from graphdyn.training.local_objectives import defects
from graphdyn.training.objective import encode

_ROWS = 16_384
_FEWEST_SPANS = 8


@dataclass(frozen=True)
class Diagnosis:
    residual: float
    """The one-step error over the change in one step."""
    noise_share: float
    """The part of the squared one-step error that noise on the observations explains."""
    unexplained: float
    """The error of short forecasts over the true change, noise aside, in the worst channel."""
    usable: float
    """The part of all steps that have the observations which a one-step loss needs."""


def diagnose(model: Model, data: Windows, rule: str = "midpoint") -> Diagnosis:
    """Noise enters neighbouring defects with opposite signs, and cancels in their sums.

    Two sums of defects that are one sample apart share most of the model's error and none of
    the noise, so their covariance measures that error alone.
    """
    span = max(min(round(0.5 / model.schema.scaled_step), 32, (data.longest - 2) // 2), 2)
    count = max(int(_ROWS / data.mean_nodes / (span + 1)), 1)
    with evaluating(model):
        encoded = encode(model, data.spread(count, model.history + span + 1))
        defect, valid = defects(model, encoded, rule)
    defect, change = defect.nan_to_num() * valid, encoded.z.diff(dim=1) / encoded.spread
    real = (encoded.timeline.dt[model.history - 1 :] > 0).transpose(0, 1)
    usable = float(valid.sum() / real.expand_as(valid).sum().clamp(min=1))
    pairs = (valid[:, 1:] & valid[:, :-1]).sum() / valid.sum().clamp(min=1)
    correlation = (defect[:, 1:] * defect[:, :-1]).sum() / (defect.square().sum() * pairs + 1e-30)
    noise_share = float((-2 * correlation).clamp(0, 1))
    residual = float(defect.norm() / ((change * valid).norm() + 1e-30))
    whole = valid.all(dim=1)
    if defect.shape[1] <= span or whole.sum(dim=0).min() < _FEWEST_SPANS:
        return Diagnosis(residual, noise_share, 0.0, usable)

    def coherent(steps: Tensor) -> Tensor:
        products = steps[:, :-1].sum(dim=1) * steps[:, 1:].sum(dim=1)
        return ((products * whole).sum(dim=0) / whole.sum(dim=0)).clamp(min=0)

    # The second term keeps a channel that hardly moves from deciding.
    motion = coherent(change) + 0.05 * coherent(change).mean() + 1e-30
    return Diagnosis(residual, noise_share, float((coherent(defect) / motion).max().sqrt()), usable)


def roughness(data: Windows) -> float:
    """The typical third difference over the typical first: near 3 for noise, near 0 if smooth."""
    x = data.spread(max(int(_ROWS / data.mean_nodes / 4), 1), 4).x
    if x.shape[1] < 4:
        return 0.0
    return float(x.diff(n=3, dim=1).norm(dim=2).median() / x.diff(dim=1).norm(dim=2).median())
