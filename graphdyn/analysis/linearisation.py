"""Any model as a linear system near one point."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphdyn.data import Trajectory
from graphdyn.errors import DataError
from graphdyn.models import Model
from graphdyn.models.prediction import evaluating

_MOST_STATES = 4000


@dataclass(frozen=True)
class Linearisation:
    """δz' = drift + A δz + B δu and δx = C δz, with the nodes one after another.

    δz' is a rate per unit of the user's time or, if there is a `step`, the next δz. Inputs and
    outputs are in the user's units. Without an autoencoder so is z, which is then x, and C = I.

    Attributes:
        point: the latent state about which this holds, as `Model.encode` gives it.
    """

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    drift: np.ndarray
    step: float | None
    point: Data
    units: np.ndarray
    """z here is the model's own latent state times these."""


def linearise(model: Model, about: Data | None = None) -> Linearisation:
    """About a state, the start of a run, or by default one lone node at the data's mean."""
    with evaluating(model):
        point = model.encode(_mean_state(model) if about is None else about)
    nodes, latent = point.x.shape
    if nodes * latent > _MOST_STATES:
        raise DataError(
            f"The graph has {nodes * latent} latent states, and the limit for dense matrices is "
            f"{_MOST_STATES}. Linearise about a subgraph."
        )
    u = point.u.to(point.x) if "u" in point else point.x[:, :0]

    def outputs(z: Tensor, u: Tensor) -> tuple[Tensor, Tensor]:
        state = copy.copy(point).update({"x": z, "u": u if u.numel() else None})
        return model.dynamics(state).x, model.decode(state).x

    with evaluating(model):
        following, _ = outputs(point.x, u)
        (a, b), (c, _) = _jacobians(outputs, point.x, u)
    scale = np.ones(latent) if model.has_autoencoder else model.schema.scales["x"].scale
    units, is_discrete = np.tile(scale, nodes), model.options.time == "discrete"
    drift = (following - point.x if is_discrete else following).flatten().double().cpu().numpy()
    step = model.schema.step if is_discrete else None
    return Linearisation(
        units[:, None] * a / units, units[:, None] * b, c / units, units * drift, step, point, units
    )


def _jacobians(function: Callable, z: Tensor, u: Tensor) -> list[list[np.ndarray]]:
    with torch.inference_mode(False), torch.enable_grad():
        rows = torch.autograd.functional.jacobian(function, (z.clone(), u.clone()))
    return [[j.flatten(2).flatten(0, 1).double().cpu().numpy() for j in row] for row in rows]


def _mean_state(model: Model) -> Trajectory:
    means = {key: np.array(scale.shift) for key, scale in model.schema.scales.items()}
    steady: dict[str, Any] = {
        key: np.tile(means[key], (model.history, 1)) for key in ("x", "u") if key in means
    }
    return Trajectory.from_arrays(
        model.schema.step * np.arange(model.history),
        node_attr=means["node_attr"][None] if "node_attr" in means else None,
        params=means.get("params"),
        **steady,
    )
