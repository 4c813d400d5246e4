"""States on a grid over each node's phase plane, with their exact rates."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import torch
from numpy.typing import ArrayLike

from graphdyn.data import Trajectory
from graphdyn.errors import OptionError
from graphdyn.options import check_choice, check_count, suggests_options
from graphdyn.systems.system import System

_MOST_SAMPLES = 200_000


@suggests_options
def grid_samples(
    system: System,
    points: int = 4,
    low: ArrayLike = -1.0,
    high: ArrayLike = 1.0,
    params: Mapping[str, Sequence[float]] | None = None,
    seed: int = 0,
) -> list[Trajectory]:
    """Runs of one unforced sample each: every combination of grid points, for each parameter value.

    Args:
        points: along each state of each node, so N nodes of F states give points^(N·F) samples.
        low, high: the grid's corners, which may differ by state and by node.
        params: the values to take, by name. The graph and all else are drawn once, from `seed`.
    """
    check_count("points", points, least=2)
    (template,), values = system.simulate(1, 1, seed=seed), dict(params or {})
    for name in values:
        check_choice("parameter", name, system.params)
    drawn = [] if template.params is None else template.params.tolist()
    settings = list(
        product(*(values.get(n, [v]) for n, v in zip(system.params, drawn, strict=True)))
    )
    nodes, _, states = template.x.shape
    if (count := points ** (nodes * states) * len(settings)) > _MOST_SAMPLES:
        raise OptionError(f"The grid has {count} samples, and the limit is {_MOST_SAMPLES}.")
    first, last = (np.broadcast_to(corner, (nodes, states)).ravel() for corner in (low, high))
    axes = torch.from_numpy(np.linspace(first, last, points)).T
    x = torch.cartesian_prod(*axes).view(-1, nodes, states).transpose(0, 1)
    samples = []
    for setting in settings:
        # All grid points go through the equations at once, as the samples of one run.
        grid = template.replace(t=torch.arange(x.shape[1]).double(), x=x)
        grid.params = x.new_tensor(setting) if setting else None
        grid.rates = system.rates(grid)
        samples += [grid.between(k, k + 1) for k in range(grid.num_samples)]
    return samples
