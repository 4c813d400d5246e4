"""The one rollout loop, which every model and simulator uses."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from graphdyn.data import Trajectory
from graphdyn.errors import DivergenceError
from graphdyn.integrate.solver import Field, Solver
from graphdyn.integrate.timeline import Timeline


def rollout(
    field: Field,
    z: Tensor,
    timeline: Timeline,
    solver: Solver,
    start: int = 0,
    correct: Callable[[Tensor, int], Tensor] | None = None,
) -> Tensor:
    """The states [N, T − start, L] at every sample from `start`, where the state is `z [N, L]`.

    The loop is a scan: it carries z alone, and with a fixed-step rule it never looks at a value,
    so it neither waits for a GPU nor breaks a trace.

    Args:
        correct: maps the state predicted for sample k, and k, to the one to go on from.
    """
    states = [z]
    for k in range(start, len(timeline)):
        z = solver.advance(field, z, timeline.interval(k))
        states.append(z)
        if correct is not None:
            z = correct(z, k + 1)
    return torch.stack(states, dim=1)


def check_finite(x: Tensor, batch: Trajectory, labels: Sequence[int] | None = None) -> None:
    """Name the graph and the time at which `x [N, T, F]` first leaves the finite numbers."""
    broken = ~x.isfinite().all(dim=2)
    if broken.any():
        sample, node = broken.T.nonzero()[0].tolist()
        graph = int(batch.batch[node])
        raise DivergenceError(
            f"The rollout of graph {graph if labels is None else labels[graph]} blew up at "
            f"t = {batch.t[graph, sample].item():.12g} (sample {sample}). The dynamics is "
            "unstable there, or too stiff for the solver's step."
        )
