"""Random values and graphs, each drawn from a generator that the caller seeds."""

from collections.abc import Callable
from dataclasses import dataclass

import networkx as nx
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from graphdyn.errors import OptionError
from graphdyn.options import check_count

Sampled = ArrayLike | Callable[[Generator, tuple[int, ...]], ArrayLike]
"""Fixed values, or a distribution: `(generator, shape) -> values`."""


@dataclass(frozen=True)
class Uniform:
    """Evenly between `low` and `high`, which may differ by channel."""

    low: ArrayLike = -1.0
    high: ArrayLike = 1.0

    def __call__(self, generator: Generator, shape: tuple[int, ...]) -> np.ndarray:
        return generator.uniform(np.asarray(self.low), np.asarray(self.high), shape)


@dataclass(frozen=True)
class Normal:
    """Gaussian; `mean` and `deviation` may differ by channel."""

    mean: ArrayLike = 0.0
    deviation: ArrayLike = 1.0

    def __call__(self, generator: Generator, shape: tuple[int, ...]) -> np.ndarray:
        return generator.normal(np.asarray(self.mean), np.asarray(self.deviation), shape)


def draw(name: str, values: Sampled, generator: Generator, shape: tuple[int, ...]) -> np.ndarray:
    try:
        drawn = values(generator, shape) if callable(values) else values
        return np.broadcast_to(np.asarray(drawn, dtype=np.float64), shape)
    except ValueError as error:
        raise OptionError(f"{name} should give values of shape {list(shape)}: {error}") from None


@dataclass(frozen=True)
class RandomGraphs:
    """Connected graphs of `fewest` to `most` nodes: a chain, and `links` more edges per node."""

    fewest: int = 2
    most: int = 8
    links: float = 0.4

    def __post_init__(self) -> None:
        check_count("The number of nodes", self.fewest)
        check_count("most", self.most, least=self.fewest)

    def __call__(self, generator: Generator) -> nx.Graph:
        nodes = int(generator.integers(self.fewest, self.most + 1))
        graph = nx.path_graph(nodes)
        pairs = generator.integers(nodes, size=(round(self.links * nodes), 2)).tolist()
        graph.add_edges_from(pair for pair in pairs if pair[0] != pair[1])
        return graph
