"""Coupled, damped Duffing oscillators."""

from typing import Any

import networkx as nx
import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from graphdyn.nn import gather, scatter_sum
from graphdyn.options import suggests_options
from graphdyn.systems.sampling import RandomGraphs, Sampled, Uniform
from graphdyn.systems.system import Graphs, System

_SMALL_NETWORKS = RandomGraphs(2, 8)
_UNIT_BOX = Uniform(-1.0, 1.0)


@suggests_options
def duffing(
    graph: Graphs = _SMALL_NETWORKS,
    *,
    stiffness: Sampled = 1.0,
    hardening: float = 0.5,
    damping: float = 0.2,
    alpha: Sampled = 0.5,
    coupling_hardening: float = 0.2,
    initial: Sampled = _UNIT_BOX,
) -> System:
    """Unit masses on the nodes of any graph, with springs on its edges.

        q̇_i = p_i
        ṗ_i = −k_i q_i − β q_i³ − c p_i + α Σ_j w_ji (d + γ d³) + u_i,    d = q_j − q_i

    Args:
        stiffness: k. Unless it is one number, the runs carry it as `node_attr`.
        hardening: β.
        damping: c.
        alpha: α. If it is a distribution, the runs carry it as `params`.
        coupling_hardening: γ. The weights w are the graph's, or one.
    """
    nodes_differ = callable(stiffness) or np.ndim(stiffness) > 0

    def springs(state: Data) -> tuple[Any, Tensor, Tensor]:
        """k on each node, and on each edge its stretch and α w."""
        source, target = state.edge_index
        stretch = gather(state.x[:, :1], source) - gather(state.x[:, :1], target)
        strength: Any = gather(state.params, target) if callable(alpha) else alpha
        weight = torch.ones_like(stretch) if state.edge_attr is None else state.edge_attr[:, :1]
        return state.node_attr[:, :1] if nodes_differ else stiffness, stretch, strength * weight

    def equations(state: Data) -> Tensor:
        (q, p), (k, d, strength) = state.x.split(1, dim=1), springs(state)
        pull = scatter_sum(strength * (d + coupling_hardening * d**3), state.edge_index[1], len(q))
        return torch.cat([p, pull - k * q - hardening * q**3 - damping * p + state.u], dim=1)

    def energy(state: Data) -> Tensor:
        (q, p), (k, d, strength) = state.x.split(1, dim=1), springs(state)
        stored = strength * (d**2 / 2 + coupling_hardening * d**4 / 4)
        shared = scatter_sum(stored / 2, state.edge_index[1], len(q))
        return (p**2 / 2 + k * q**2 / 2 + hardening * q**4 / 4 + shared)[:, 0]

    return System(
        equations,
        states=("q", "p"),
        inputs=("force",),
        graph=graph,
        initial=initial,
        energy=energy,
        params={"alpha": alpha} if callable(alpha) else None,
        node_attr={"stiffness": stiffness} if nodes_differ else None,
    )


def xy(**options: Any) -> System:
    """Two unequal oscillators, x and y, whose coupling α differs from run to run."""
    defaults: dict[str, Any] = {"stiffness": (1.0, 1.5), "alpha": Uniform(0.1, 1.0)}
    return duffing(nx.Graph([("x", "y")]), **defaults | options)
