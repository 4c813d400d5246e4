"""Runs and models whose right answers are known."""

import networkx as nx
import numpy as np
import scipy.linalg
import torch
from torch_geometric.nn import MessagePassing

import graphdyn as gd
from graphdyn.data import Names, Schema
from graphdyn.data.scaling import Scale

A = np.array([[0.0, 1.0], [-1.0, -0.2]])
B = np.array([[0.0], [1.0]])


def uneven_times(samples, step=0.1, seed=0, start=0.0):
    steps = step * np.random.default_rng(seed).uniform(0.3, 1.7, samples - 1)
    return start + np.concatenate([[0.0], steps.cumsum()])


def exact_linear(t, x0, u, a=A, b=B):
    """The solution of x' = a x + b u with held u; `a` may be one matrix for each interval."""
    states, size = [np.asarray(x0, dtype=float)], len(b)
    for k, step in enumerate(np.diff(t)):
        block = np.zeros((size + b.shape[1],) * 2)
        block[:size] = np.hstack([a[k] if np.ndim(a) == 3 else a, b])
        states.append(scipy.linalg.expm(block * step)[:size] @ np.concatenate([states[-1], u[k]]))
    return np.array(states)


def oscillator(t, seed=0, **fields):
    """An exact run of the driven oscillator (A, B)."""
    generator = np.random.default_rng(seed)
    u = generator.uniform(-1, 1, (len(t), 1))
    return gd.Trajectory.from_arrays(t, exact_linear(t, generator.normal(size=2), u), u, **fields)


def oscillators(count=12, samples=60, uneven=False, first_seed=0, **fields):
    return [
        oscillator(
            uneven_times(samples, seed=s) if uneven else 0.1 * np.arange(samples), s, **fields
        )
        for s in range(first_seed, first_seed + count)
    ]


def random_run(nodes, samples, seed=0, start=0.0, step=0.1):
    """Every field filled with random numbers, on a directed graph whose edges change."""
    generator = np.random.default_rng(seed)
    edges = generator.integers(nodes, size=(2, 2 * (nodes - 1)))
    return gd.Trajectory.from_arrays(
        uneven_times(samples, step, seed, start),
        generator.normal(size=(samples, nodes, 2)),
        generator.normal(size=(samples, nodes, 1)),
        edges,
        generator.uniform(0.5, 1.5, (samples, edges.shape[1], 1)),
        generator.normal(size=(nodes, 1)),
        generator.normal(size=2),
        edge_mask=generator.random((samples, edges.shape[1])) < 0.8,
    )


def ragged_runs():
    return [
        random_run(1, 9, seed=1),
        random_run(5, 14, seed=2, start=1.8e9),
        random_run(12, 11, seed=3, start=-4.0, step=0.3),
    ]


def random_model(runs, **options):
    """An LDM in float64 in which every weight matters."""
    model = gd.models.LDM(**{"hidden": [8]} | options).double().build(runs)
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.05 * torch.randn(weight.shape, generator=generator, dtype=weight.dtype)
    return model


def unit_schema(step=0.1, has_edges=False, **channels):
    """A schema that scales nothing and divides no step."""
    scales = {
        key: Scale((0.0,) * width, (1.0,) * width, (True,) * width)
        for key, width in channels.items()
    }
    return Schema(Names(), scales, 1.0, step, 1e9, evenly_sampled=True, degrees=(0, int(has_edges)))


def true_model(matrix=None, **options):
    """An LDM whose field is `matrix @ [x, u]`, by default the oscillator's."""
    matrix = np.hstack([A, B]) if matrix is None else np.asarray(matrix, dtype=float)
    states, inputs = len(matrix), matrix.shape[1] - len(matrix)
    schema = unit_schema(x=states, **({"u": inputs} if inputs else {}))
    model = gd.models.LDM(**options).double().build(schema=schema)
    model.parts.processor.module.node.start_as(torch.from_numpy(matrix))
    return model


class Diffusion(MessagePassing):
    """A user's layer: y_i = k Σ_j w_ji (x_j − x_i)."""

    def __init__(self, in_channels, out_channels):
        super().__init__(aggr="add")
        self.conductance = torch.nn.Parameter(torch.ones(()))

    def forward(self, x, edge_index, edge_weight=None):
        return self.propagate(edge_index, x=x, edge_weight=edge_weight)

    def message(self, x_i, x_j, edge_weight):
        flow = self.conductance * (x_j - x_i)
        return flow if edge_weight is None else edge_weight[:, None] * flow


def diffusion_with_a_cut(samples=21, cut=8, conductance=1.0, seed=0):
    """Exact heat flow on a path of three nodes, whose second link goes at sample `cut`."""
    t = uneven_times(samples, 0.05, seed)
    graphs = [nx.path_graph(3) for _ in t]
    for graph in graphs[cut:]:
        graph.remove_edge(1, 2)
    rates = -conductance * np.array([nx.laplacian_matrix(graph).toarray() for graph in graphs])
    start = np.random.default_rng(seed).normal(size=3)
    x = exact_linear(t, start, np.zeros((samples, 0)), rates, np.zeros((3, 0)))
    edges = [np.array(graph.to_directed().edges).T for graph in graphs]
    return gd.Trajectory.from_arrays(t, x[..., None], edge_index=edges)


def forecast_error(model, runs):
    return gd.analysis.evaluate(model, runs).model.nrmse


def assert_same_runs(first, second):
    assert len(first) == len(second)
    for one, other in zip(first, second, strict=True):
        assert one.names == other.names
        assert one.to_arrays().keys() == other.to_arrays().keys()
        for key, values in one.to_arrays().items():
            np.testing.assert_array_equal(values, other.to_arrays()[key])
            assert values.dtype == other.to_arrays()[key].dtype
