"""A set of equations on a graph, and batches of simulated runs from it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import networkx as nx
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data

from graphdyn.data import Trajectory, collate
from graphdyn.data.arrays import time_stamps
from graphdyn.data.folding import fold, unfold
from graphdyn.data.graphs import graph_arrays
from graphdyn.errors import OptionError
from graphdyn.integrate import (
    DormandPrince,
    Solver,
    Timeline,
    check_finite,
    input_curve,
    rollout,
)
from graphdyn.options import check_count, check_positive, suggests_options
from graphdyn.systems.sampling import Sampled, Uniform, draw
from graphdyn.systems.signals import Signal, as_signal

Graphs: TypeAlias = nx.Graph | Sequence[nx.Graph] | Callable[[Generator], nx.Graph]

_TIGHT = DormandPrince(rtol=1e-9, atol=1e-11)
_UNIT_BOX = Uniform(-1.0, 1.0)


class System:
    """Known equations, with the distributions from which runs are drawn.

    Args:
        equations: the rate [N, F] from a `Data` with `x [N, F]`, `u [N, U]`, `params [N, P]`,
            `node_attr`, `edge_index` and `edge_attr`, in float64. It gets all runs at once, as
            one disjoint graph. `u` is zero in a run without a signal.
        states: the names of a node's states.
        inputs: the names of a node's inputs.
        graph: one graph, a list that the runs take in turn, or `(generator) -> graph`. Edge
            weights become `edge_attr`. None is a single node.
        initial: the first state [N, F].
        params: the constants of each run, by name.
        node_attr: one value for each node, for each name.
        energy: the true energy [N] of each node, from the same state, for judging models.
    """

    @suggests_options
    def __init__(
        self,
        equations: Callable[[Data], Tensor],
        states: Sequence[str],
        inputs: Sequence[str] = (),
        graph: Graphs | None = None,
        initial: Sampled = _UNIT_BOX,
        params: Mapping[str, Sampled] | None = None,
        node_attr: Mapping[str, Sampled] | None = None,
        energy: Callable[[Data], Tensor] | None = None,
    ) -> None:
        self.equations, self.energy = equations, energy
        self.states, self.inputs = tuple(states), tuple(inputs)
        self.graph = nx.empty_graph(1) if graph is None else graph
        self.initial = initial
        self.params, self.node_attr = dict(params or {}), dict(node_attr or {})

    @suggests_options
    def simulate(
        self,
        runs: int = 32,
        samples: int = 201,
        dt: float = 0.05,
        *,
        t: ArrayLike | None = None,
        signal: str | Signal | None = None,
        noise: ArrayLike = 0.0,
        seed: int = 0,
        solver: str | Solver = _TIGHT,
        interpolation: str = "hold",
    ) -> list[Trajectory]:
        """Draw and integrate runs. A run depends on the seed and its position alone.

        Args:
            t: time stamps to use in place of `samples` and `dt`.
            signal: "steps", "chirp", "multisine", "random" or a `Signal`; None leaves the
                system unforced and the runs without `u`.
            noise: the deviation of Gaussian noise on the observations, in their units; one
                number, or one for each state. The same seed without noise gives the truth.
        """
        check_count("runs", runs)
        check_count("samples", samples)
        check_count("seed", seed, least=0)
        check_positive("dt", dt)
        if not np.all(np.asarray(noise) >= 0):
            raise OptionError(f"noise is a deviation and cannot be {noise!r}.")
        if signal is not None and not self.inputs:
            raise OptionError("The system has no inputs, so a signal cannot drive it.")
        stamps = time_stamps(np.arange(samples) * dt if t is None else t).numpy()
        generators = np.random.default_rng(seed).spawn(runs)
        starts = [self._start(*numbered, stamps, signal) for numbered in enumerate(generators)]
        paths = self._integrate(collate(starts), Solver.of(solver), interpolation)
        simulated = []
        for start, x, generator in zip(starts, paths, generators, strict=True):
            errors = draw("noise", noise, generator, x.shape) * generator.normal(size=x.shape)
            simulated.append(start.replace(x=x + torch.from_numpy(errors)))
        return simulated

    def rates(self, run: Trajectory) -> Tensor:
        """[N, T, F] the true rates at a run's states."""
        return self._over_time(self.equations, run)

    def energies(self, run: Trajectory) -> Tensor:
        """[T] the true total energy at a run's states."""
        if self.energy is None:
            raise OptionError("The system was made without an energy function.")
        return self._over_time(self.energy, run).sum(dim=0)

    def _over_time(self, function: Callable[[Data], Tensor], run: Trajectory) -> Tensor:
        state = Timeline(self._with_inputs(collate(run))).states()
        state.x = fold(run.x)
        return unfold(function(state), len(run.x))

    def _with_inputs(self, batch: Trajectory) -> Trajectory:
        if batch.u is None and self.inputs:
            batch.u = batch.x.new_zeros(*batch.x.shape[:2], len(self.inputs))
        return batch

    def _start(
        self, index: int, generator: Generator, t: np.ndarray, signal: str | Signal | None
    ) -> Trajectory:
        if isinstance(self.graph, nx.Graph):
            graph = self.graph
        elif callable(self.graph):
            graph = self.graph(generator)
        else:
            graph = self.graph[index % len(self.graph)]
        nodes = len(graph)
        x = draw("initial", self.initial, generator, (nodes, len(self.states)))
        fields: dict[str, Any] = graph_arrays(graph)
        if self.params:
            params = [draw(name, value, generator, ()) for name, value in self.params.items()]
            fields |= {"params": params, "params_names": list(self.params)}
        if self.node_attr:
            columns = [draw(name, v, generator, (nodes,)) for name, v in self.node_attr.items()]
            fields["node_attr"] = np.stack(columns, axis=1)
        if signal is not None:
            u = as_signal(signal)(generator, t - t[0], (nodes, len(self.inputs)))
            fields |= {"u": u, "u_names": self.inputs}
        return Trajectory.from_start(t, x[None], x_names=self.states, **fields)

    @torch.no_grad()
    def _integrate(self, batch: Trajectory, solver: Solver, interpolation: str) -> list[Tensor]:
        if batch.u is not None:
            batch.u_curve = input_curve(batch.u, batch.t, batch.batch, interpolation)
        x = rollout(self._rate, batch.x[:, 0], Timeline(self._with_inputs(batch)), solver)
        check_finite(x, batch)
        return list(x.split(batch.ptr.diff().tolist()))

    def _rate(self, x: Tensor, surroundings: Data) -> Tensor:
        state = copy.copy(surroundings)
        state.x = x
        rate = self.equations(state)
        if not isinstance(rate, Tensor) or rate.shape != x.shape:
            got = list(rate.shape) if isinstance(rate, Tensor) else f"a {type(rate).__name__}"
            raise OptionError(
                f"The equations should return a tensor shaped like x, {list(x.shape)}, got {got}."
            )
        return rate
