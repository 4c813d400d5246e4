"""Hamiltonian and dissipative Hamiltonian networks: oscillators are nodes, and couplings edges."""

import copy
import warnings
from typing import Self

import torch
from torch import nn
from torch_geometric.data import Data

from graphdyn.data import Schema, Trajectory
from graphdyn.errors import DataError
from graphdyn.models.hamiltonian_builder import Builder
from graphdyn.models.hamiltonian_options import DHNNOptions, HNNOptions
from graphdyn.models.hamiltonian_parts import (
    Calibration,
    EnergyGradient,
    HamiltonianParts,
    MomentumMap,
    Symplectic,
    Units,
)
from graphdyn.models.model import Model
from graphdyn.models.parts import Identity
from graphdyn.nn.context import Context


class HNN(Model):
    """ż = J ∇H + G u, with H a sum of node and edge energies.

    It takes the keyword arguments of `Options` and `HNNOptions`. Each edge acts on both its ends.
    """

    options_type = HNNOptions
    default_dtype = torch.float64
    parts: HamiltonianParts
    adapted_part: str | None = None
    """The part that `adapt` refitted to make this model."""

    def choose_parts(self, schema: Schema) -> HamiltonianParts:
        if schema.channels("x") % 2:
            raise DataError(
                f"A node's x must be its q and then as many p, but it has {schema.channels('x')} "
                "channel(s), an odd number. If part of the state is not measured, use an LDM."
            )
        if self.options.params_to != "both" and not schema.channels("params", "edge_attr"):
            raise DataError(
                f"params_to={self.options.params_to!r} routes parameters such as alpha, but the "
                "data has no params and no edge_attr."
            )
        builder = Builder(self.options, schema, Units.of(schema))
        energy = builder.energy()
        encoder: nn.Module = Identity()
        decoder: nn.Module = Identity()
        calibration = None
        if self.options.coordinates == "velocity" and energy.inverse_mass is not None:
            calibration = Calibration(Context(schema, ["node_attr"]), builder.units.degrees)
            shared = schema, energy.inverse_mass.forward, calibration.forward
            encoder, decoder = MomentumMap(*shared, True), MomentumMap(*shared, False)
        feature = EnergyGradient(energy, calibration)
        parts = encoder, feature, builder.forces(), Symplectic(builder.units), decoder
        return HamiltonianParts(*parts)

    def dynamics(self, state: Data) -> Data:
        if state.edge_index is None:
            return super().dynamics(state)
        rate = super().dynamics(Trajectory(**state.to_dict()).both_ways()).x
        return copy.copy(state).update({"x": rate})

    def conform(self, run: Trajectory, schema: Schema | None = None) -> Trajectory:
        schema = schema or self.schema
        run = super().conform(run, schema).both_ways()
        only_degree = schema.degrees[0] == schema.degrees[1] and schema.has_edges
        if (
            only_degree
            and not self.options.reads_differences
            and run.neighbour_counts() != schema.degrees
        ):
            warnings.warn(
                f"Every training node had {schema.degrees[0]} neighbour(s), so node and edge "
                "energies cannot be told apart, and forecasts for other degrees are unreliable. "
                "Train on mixed degrees, or use differences=True.",
                stacklevel=2,
            )
        return run


class DHNN(HNN):
    """An `HNN` with dissipation on nodes and edges. It also takes those of `DHNNOptions`."""

    options_type = DHNNOptions

    def with_dissipation(self, strength: float) -> Self:
        """A copy whose dissipation is `strength` times the learned one; zero switches it off."""
        scaled = copy.deepcopy(self)
        scaled.choose(strength=strength)
        scaled.parts.processor.strength = strength
        return scaled
