"""Hamiltonian and dissipative Hamiltonian networks: oscillators are nodes, and couplings edges."""

import copy
import warnings
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import nn

from graphdyn.data import Schema, Trajectory
from graphdyn.errors import DataError, OptionError
from graphdyn.integrate import ImplicitMidpoint, Leapfrog, Solver
from graphdyn.models.hamiltonian_parts import (
    Calibration,
    Energy,
    EnergyGradient,
    Forces,
    Forcing,
    HamiltonianParts,
    MomentumMap,
    Passive,
    Potential,
    Symplectic,
    Units,
)
from graphdyn.models.model import Model
from graphdyn.models.networks import CONSTANTS
from graphdyn.models.options import Options
from graphdyn.models.parts import Identity
from graphdyn.nn import MLP, Layer, build_layer
from graphdyn.nn.context import Context
from graphdyn.nn.energy import EnergyTerm, PositiveMatrix, Reading
from graphdyn.options import check_choice, check_count, check_positive

STRUCTURES = ("polynomial", "simple", "mechanical", "general")
_FIRST_DAMPING = 0.05


@dataclass(frozen=True, kw_only=True)
class HNNOptions(Options):
    """A layer given as `processor` is the potential energy of each node, from q and the constants.

    Attributes:
        structure: "polynomial" is H = ½ pᵀ W p + V(q) with a polynomial V that is linear in the
            constants, and linear damping. "simple" adds networks to V. "mechanical" lets them read
            the constants, and the damping the state. "general" is any H(q, p). By default `fit`
            goes beyond the first only if that leaves something unexplained.
        degree: that of the polynomial in each energy; by default the data decides.
        mass_degree: likewise for the factor of W as a function of q, with learned momenta.
        coordinates: "momentum" if x holds p, or "velocity" if it holds q̇, in which case the
            momenta are learned, with a mass that may depend on q.
        differences: edge energies read q_j − q_i alone. They do, unless the structure is general.
        params_to: which part sees graph parameters and edge attributes: "conservative",
            "dissipative" or "both". Both always see node attributes.
    """

    dissipates: ClassVar[bool] = False

    structure: str | None = None
    degree: int | None = None
    mass_degree: int | None = None
    coordinates: str | None = None
    differences: bool | None = None
    params_to: str = "both"

    def __post_init__(self) -> None:
        check_choice("structure", self.structure or "simple", STRUCTURES)
        check_choice("coordinates", self.coordinates or "momentum", ("momentum", "velocity"))
        check_choice("params_to", self.params_to, ("conservative", "dissipative", "both"))
        check_count("degree", self.degree or 2, least=2)
        check_count("mass_degree", self.mass_degree or 0, least=0)
        if self.time == "discrete":
            raise OptionError("Hamilton's equations give rates, so this family is continuous.")
        recodes = self.latent or self.encoder or self.decoder or self.transforms or self.remembers
        if recodes or self.autoencoder not in (None, "none") or self.prediction == "projected":
            raise OptionError(
                "A node's x is its q and then its p, so there is no autoencoder, history, "
                "transform or projection. For recorded velocities, use coordinates='velocity'."
            )
        if self.params_to == "dissipative" and not self.dissipates:
            raise OptionError("An HNN has no dissipative part for the parameters. Use a DHNN.")
        if self.coordinates == "velocity" and self.structure == "general":
            raise OptionError(
                "Learned momenta need a quadratic kinetic energy, which 'general' lacks."
            )
        if isinstance(self.stepping_rule(), Leapfrog) and not (
            self.is_separable and self.conserves
        ):
            raise OptionError(
                "Leapfrog needs H = T(p) + V(q) and no dissipation. Use 'implicit_midpoint'."
            )
        super().__post_init__()

    @property
    def leaves_state_open(self) -> bool:
        return False

    @property
    def mass_varies(self) -> bool:
        flexible = self.structure in (None, "mechanical") or bool(self.mass_degree)
        return self.coordinates == "velocity" and flexible

    @property
    def reads_differences(self) -> bool:
        return self.structure != "general" if self.differences is None else self.differences

    @property
    def is_separable(self) -> bool:
        return self.structure != "general" and not self.mass_varies

    @property
    def conserves(self) -> bool:
        return True

    def stepping_rule(self) -> Solver:
        if self.solver is None and self.conserves:
            return Leapfrog() if self.is_separable else ImplicitMidpoint()
        return super().stepping_rule()


@dataclass(frozen=True, kw_only=True)
class DHNNOptions(HNNOptions):
    """Attributes:
    dissipation: "passive" is −R ∇H with R ⪰ 0, which cannot gain energy. "potential" is ∇D for a
        second scalar network D, of p alone unless the structure is general.
    strength: a factor on the dissipation.
    """

    dissipates = True

    dissipation: str = "passive"
    strength: float = 1.0

    def __post_init__(self) -> None:
        check_choice("dissipation", self.dissipation, ("passive", "potential"))
        if self.strength != 0:
            check_positive("strength", self.strength)
        super().__post_init__()

    @property
    def conserves(self) -> bool:
        return self.strength == 0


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
        builder = _Builder(self.options, schema, Units.of(schema))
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


@dataclass(frozen=True)
class _Builder:
    options: HNNOptions
    schema: Schema
    units: Units

    @property
    def structure(self) -> str:
        return self.options.structure or "mechanical"

    @property
    def is_affine(self) -> bool:
        return self.structure in ("polynomial", "simple")

    def readings(self, variables: str, sees_params: bool) -> list[Reading]:
        """For the nodes and, on a graph, for the edges."""
        d, schema = self.units.degrees, self.schema
        channels = {"q": slice(0, d), "p": slice(d, 2 * d), "z": slice(0, 2 * d)}[variables]
        shared = Context(schema, ["params"] * sees_params)
        on_nodes = Reading(channels, Context(schema, ["node_attr"]), shared)
        edge_dim = schema.channels("edge_attr") * sees_params
        on_edges = replace(on_nodes, edge_dim=edge_dim, differences=self.options.reads_differences)
        return [on_nodes, on_edges] if schema.has_edges else [on_nodes]

    def terms(self, variables: str, sees_params: bool, stiffness: float) -> list[EnergyTerm]:
        degree = self.options.degree or 2
        hidden = None if self.structure == "polynomial" else self.options.hidden
        return [
            EnergyTerm(
                reading, degree, hidden, self.is_affine, stiffness * (reading.edge_dim is None)
            )
            for reading in self.readings(variables, sees_params)
        ]

    def energy(self) -> Energy:
        options, route = self.options, self.options.params_to
        sees, layer = route != "dissipative", self._potential_layer(route != "dissipative")
        # Passive dissipation acts on ∂H/∂p, so what it must not see enters through q alone.
        everywhere = route == "both" and not self.is_affine
        if self.structure == "general":
            routed = sees and self.schema.channels("params", "edge_attr")
            apart = [] if everywhere or not routed or layer else self.terms("q", True, 0.0)
            return Energy(self.units, self.terms("z", everywhere, 1.0) + apart, None, layer)
        potential = [] if layer else self.terms("q", sees, stiffness=1.0)
        hidden = None if self.is_affine else options.hidden
        reading = self.readings("q", everywhere)[0]
        mass = PositiveMatrix(
            reading,
            self.units.degrees,
            hidden,
            options.mass_varies,
            1.0,
            (options.mass_degree or 0) * options.mass_varies,
        )
        return Energy(self.units, potential, mass, layer)

    def _potential_layer(self, sees_params: bool) -> Layer | None:
        factory = self.options.factory("processor")
        if factory is None:
            return None
        context = Context(self.schema, CONSTANTS if sees_params else ["node_attr"])
        edge_channels = self.schema.channels("edge_attr") * sees_params
        module = build_layer(factory, self.units.degrees + context.channels, 1, edge_channels)
        return Layer(module, 1, context, edge_channels)

    def forces(self) -> Forces:
        options, schema, d = self.options, self.schema, self.units.degrees
        reach, forcing = {"mechanical": d, "general": 2 * d}.get(self.structure, 0), None
        if schema.channels("u"):
            context, out = Context(schema, ["node_attr"]), d * schema.channels("u")
            forcing = Forcing(
                schema,
                d,
                context,
                MLP(reach + context.channels, out, options.hidden) if reach else None,
            )
        if not isinstance(options, DHNNOptions):
            return Forces(None, forcing, reach, 0.0)
        return Forces(self._dissipation(options), forcing, reach, options.strength)

    def _dissipation(self, options: DHNNOptions) -> nn.Module:
        sees, is_simple = options.params_to != "conservative", self.is_affine
        if options.dissipation == "potential":
            variables = "z" if self.structure == "general" else "p"
            return Potential(Energy(self.units, self.terms(variables, sees, 0.0)))
        on_nodes, *on_edges = (
            PositiveMatrix(
                reading,
                self.units.degrees,
                None if is_simple else options.hidden,
                True,
                _FIRST_DAMPING,
            )
            for reading in self.readings("z", sees)
        )
        return Passive(on_nodes, on_edges[0] if on_edges else None)
