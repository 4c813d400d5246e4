"""Reading a Hamiltonian model: its energies and its fields, in the user's units."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphdyn.data import Trajectory
from graphdyn.data.folding import fold, unfold
from graphdyn.errors import OptionError
from graphdyn.integrate import Timeline
from graphdyn.models import HNN, Model
from graphdyn.models.prediction import evaluating

_NEAR = 3.0


@dataclass(frozen=True)
class Energies:
    """Zero is the state at rest at x = 0 or, if that is far from the data, at their mean.

    Attributes:
        node: [T, N]
        edge: [T, E] on `edge_index`, which lists both directions. Each holds half of its pair's.
        dissipated: [T] the power that dissipation takes out of the graph.
        supplied: [T] the power that the inputs put in.
    """

    node: np.ndarray
    edge: np.ndarray
    edge_index: np.ndarray
    dissipated: np.ndarray
    supplied: np.ndarray

    @property
    def total(self) -> np.ndarray:
        """[T]"""
        return self.node.sum(axis=1) + self.edge.sum(axis=1)


@dataclass(frozen=True)
class Fields:
    """[T, N, F] each; their sum is the rate of x."""

    conservative: np.ndarray
    dissipative: np.ndarray
    forcing: np.ndarray


def energies(model: Model, run: Trajectory) -> Energies:
    """At each sample of a run. With learned momenta, energies are known only up to one factor."""
    model = _hamiltonian(model)
    run, z, state = _folded(model, run)
    energy, scale = model.parts.feature.conservative, model.schema.time_scale
    rest = z.new_tensor(energy.units.rest)
    rest[: len(rest) // 2] *= (rest[: len(rest) // 2].abs() < _NEAR).all()
    with evaluating(model):
        node, edge = (
            a - b for a, b in zip(energy(z, state), energy(rest.expand_as(z), state), strict=True)
        )
        slope = energy.slope(z, state)
        taken, given = (
            (slope * f).sum(dim=1) / scale for f in model.parts.processor.apart(z, slope, state)
        )
    # The model has sorted the edges by target, and left out those that do not act.
    acts = (
        torch.ones(run.num_edges, run.num_samples).bool()
        if run.edge_mask is None
        else run.edge_mask
    )
    order = run.edge_index[1].argsort(stable=True).cpu()
    by_edge = edge.new_zeros(acts.T.shape).masked_scatter(acts.T[:, order].to(edge.device), edge)

    def in_units(values: Tensor) -> np.ndarray:
        return (energy.units.energy * values).double().cpu().numpy()

    node, taken, given = (unfold(values, len(run.x)).T for values in (node, taken, given))
    node = node.masked_fill(run.x.isnan().any(dim=2).T.to(node.device), torch.nan)
    return Energies(
        in_units(node),
        in_units(by_edge[:, order.argsort()]),
        run.edge_index.cpu().numpy(),
        in_units(-taken.sum(dim=1)),
        in_units(given.sum(dim=1)),
    )


def fields(model: Model, run: Trajectory) -> Fields:
    """At each sample of a run."""
    model = _hamiltonian(model)
    (run, z, state), parts = _folded(model, run), model.parts

    def rate_of_x(rate: Tensor) -> np.ndarray:
        if model.has_autoencoder:
            rate = torch.autograd.functional.jvp(lambda z: parts.decoder(z, state), z, rate)[1]
        rate = model.schema.scales["x"].undo_change(rate) / model.schema.time_scale
        return unfold(rate, len(run.x)).transpose(0, 1).cpu().numpy()

    with evaluating(model):
        slope = parts.feature.conservative.slope(z, state)
        return Fields(
            *map(rate_of_x, (parts.composer.flow(slope), *parts.processor.apart(z, slope, state)))
        )


def _hamiltonian(model: Model) -> HNN:
    if not isinstance(model, HNN):
        raise OptionError(f"Only an HNN or a DHNN has an energy, not a {type(model).__name__}.")
    return model


def _folded(model: HNN, run: Trajectory) -> tuple[Trajectory, Tensor, Data]:
    run = model.conform(run)
    timeline = Timeline(model.prepare(run))
    with evaluating(model):
        return run, fold(model.latents(timeline)), timeline.states()
