"""What a stepping rule is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphdyn.choices import Choice
from graphdyn.integrate.timeline import Interval

Field = Callable[[Tensor, Data], Tensor]
"""z' [N, L] from z [N, L] and its surroundings: inputs, parameters and edges."""


@dataclass(frozen=True)
class Solver(Choice, ABC, kind="solver"):
    """A rule that takes a state across one interval."""

    @abstractmethod
    def advance(self, field: Field, z: Tensor, interval: Interval) -> Tensor:
        """The state at the end of the interval. It stays as it is where `dt` is zero."""


@dataclass(frozen=True)
class Discrete(Solver):
    """The field is the next state itself."""

    def advance(self, field: Field, z: Tensor, interval: Interval) -> Tensor:
        return torch.where(interval.dt > 0, field(z, interval.start), z)
