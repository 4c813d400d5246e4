"""What a stepping rule is, and how one is chosen by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from graphdyn.errors import OptionError
from graphdyn.integrate.timeline import Interval
from graphdyn.options import check_choice

Field = Callable[[Tensor, Data], Tensor]
"""z' [N, L] from z [N, L] and its surroundings: inputs, parameters and edges."""

SOLVERS: dict[str, type["Solver"]] = {}


@dataclass(frozen=True)
class Solver(ABC):
    """A rule that takes a state across one interval. A subclass that sets `name` is known by it."""

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            SOLVERS[cls.name] = cls

    @abstractmethod
    def advance(self, field: Field, z: Tensor, interval: Interval) -> Tensor:
        """The state at the end of the interval. It stays as it is where `dt` is zero."""

    def describe(self) -> dict[str, Any]:
        """Plain values from which `as_solver` makes this rule again."""
        return {"name": self.name, **asdict(self)}


@dataclass(frozen=True)
class Discrete(Solver):
    """The field is the next state itself."""

    def advance(self, field: Field, z: Tensor, interval: Interval) -> Tensor:
        return torch.where(interval.dt > 0, field(z, interval.start), z)


def as_solver(choice: str | Mapping[str, Any] | Solver) -> Solver:
    """A rule from its name, from `{"name": ..., **options}`, or as it is."""
    if isinstance(choice, Solver):
        return choice
    if not isinstance(choice, str | Mapping):
        raise OptionError(f"solver must be a name or a Solver such as RK4(), got {choice!r}.")
    options = {"name": choice} if isinstance(choice, str) else dict(choice)
    name = options.pop("name", "rk4")
    check_choice("solver", name, SOLVERS)
    for option in options:
        check_choice(f"{name} option", option, [field.name for field in fields(SOLVERS[name])])
    return SOLVERS[name](**options)
