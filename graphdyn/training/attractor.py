"""A check for data that keeps returning to a closed curve, a limit cycle.

Such data says nothing about the dynamics beside the curve, so a model may fit it perfectly and yet
be unstable across it. The validation run is too short to show that.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from graphdyn.data import Trajectory
from graphdyn.models import Model
from graphdyn.nn.manifold import local_dimension
from graphdyn.nn.sampling import thin
from graphdyn.training.training_data import TrainingData

_POINTS, _STARTS, _STEPS = 2000, 8, 600
_RETURNS_WITHIN, _NUDGE = 0.2, 3e-3


@dataclass(frozen=True)
class Attractor:
    points: Tensor
    reach: float
    """How far from the points the true system may go."""
    starts: Trajectory

    @classmethod
    def of(cls, model: Model, data: TrainingData) -> Self | None:
        """None unless the system is one unforced node whose later states revisit a curve."""
        if set(model.schema.scales) != {"x"} or model.schema.has_edges or model.history > 1:
            return None
        points = thin(data.training.series["x"], _POINTS)
        # Whole runs that decay alike would also lie near each other, so look at single records.
        few_runs = 0 < len(data.validation_runs) == len(data.training_runs)
        if not few_runs or len(points) < 50 or points.shape[1] == 1 or local_dimension(points) > 1:
            return None
        gap = float(
            torch.cdist(thin(data.validation.series["x"], _POINTS), points).amin(dim=1).max()
        )
        if gap > _RETURNS_WITHIN:
            return None
        stride = float(data.training.spread(_POINTS, 2).x.diff(dim=1).norm(dim=2).max())
        x = thin(points, _STARTS)
        x = x + _NUDGE * torch.arange(x.numel()).view_as(x).sin().to(x)
        t = model.schema.scaled_step * torch.arange(_STEPS, device=x.device).double()
        starts = Trajectory(
            t=t.expand(len(x), -1),
            x=x[:, None],
            batch=torch.arange(len(x), device=x.device),
            edge_index=torch.empty(2, 0, dtype=torch.long, device=x.device),
        )
        return cls(points, gap + stride, starts)

    def is_left(self, model: Model) -> bool:
        """Whether slightly nudged runs stray from the data."""
        timeline = model.timeline(self.starts)
        x = model.observe(model.roll(model.latents(timeline, 1)[:, 0], timeline), timeline)
        return not torch.cdist(x.flatten(0, 1), self.points).amin(dim=1).max() <= self.reach
