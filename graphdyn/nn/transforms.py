"""Fixed maps of each node's state, fitted on the training data in the user's units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graphdyn.choices import Choice
from graphdyn.data.scaling import Scale
from graphdyn.errors import OptionError
from graphdyn.nn import kernels
from graphdyn.nn.fitted import Fitted
from graphdyn.nn.monomials import exponents, monomials
from graphdyn.nn.sampling import spread_rows, typical_distance
from graphdyn.nn.truncation import check_truncation, kept_rank
from graphdyn.nn.user_code import call_in_either_precision
from graphdyn.options import check_count, check_positive

Memory = Any
"""Has what `Transform.fit` returned as attributes."""


@dataclass(frozen=True)
class Transform(Choice, ABC, kind="transform"):
    def fit(self, x: Tensor) -> dict[str, Tensor]:
        """What the map needs to remember of the rows `x [M, F]`."""
        return {}

    @abstractmethod
    def apply(self, x: Tensor, memory: Memory) -> Tensor: ...

    @abstractmethod
    def invert(self, z: Tensor, memory: Memory) -> Tensor:
        """The inverse where there is one, and otherwise the best guess at x."""


@dataclass(frozen=True)
class Delay(Transform):
    """The last `samples` states side by side, oldest first. It sets the model's history."""

    name = "delay"

    samples: int

    def __post_init__(self) -> None:
        check_count("samples", self.samples)

    def apply(self, x: Tensor, memory: Memory) -> Tensor:
        return x  # The model cuts the windows; a transform sees one row at a time.

    def invert(self, z: Tensor, memory: Memory) -> Tensor:
        return z[:, -z.shape[1] // self.samples :]


@dataclass(frozen=True)
class POD(Transform):
    """The leading principal components: `rank` of them, those that hold a share `energy` of the
    squared singular values, or by default those that stand above the noise."""

    name = "pod"

    rank: int | None = None
    energy: float | None = None

    def __post_init__(self) -> None:
        check_truncation(self.rank, self.energy)

    def fit(self, x: Tensor) -> dict[str, Tensor]:
        _, values, modes = torch.linalg.svd(x - x.mean(dim=0), full_matrices=False)
        rank = kept_rank(values, len(x), self.rank, self.energy)
        return {"mean": x.mean(dim=0), "modes": modes[:rank]}

    def apply(self, x: Tensor, memory: Memory) -> Tensor:
        return (x - memory.mean) @ memory.modes.T

    def invert(self, z: Tensor, memory: Memory) -> Tensor:
        return z @ memory.modes + memory.mean


@dataclass(frozen=True, kw_only=True)
class Lift(Transform):
    """Adds functions of the state. Without the state itself, least squares gives x back."""

    standardised: ClassVar[bool] = True
    """Whether `features` sees x with zero mean and unit deviation."""

    include_state: bool = True

    def prepare(self, x: Tensor) -> dict[str, Tensor]:
        return {}

    @abstractmethod
    def features(self, x: Tensor, memory: Memory) -> Tensor: ...

    def fit(self, x: Tensor) -> dict[str, Tensor]:
        scale, memory = Scale.fit(x), Fitted()
        memory.store({"mean": x.new_tensor(scale.shift), "deviation": x.new_tensor(scale.scale)})
        memory.store(self.prepare(scale.apply(x) if self.standardised else x))
        if not self.include_state:
            z = self.apply(x, memory)
            readout = torch.linalg.pinv(z - z.mean(dim=0)) @ (x - x.mean(dim=0))
            memory.store({"readout": readout, "offset": x.mean(dim=0) - z.mean(dim=0) @ readout})
        return dict(memory.named_buffers())

    def apply(self, x: Tensor, memory: Memory) -> Tensor:
        seen = (x - memory.mean) / memory.deviation if self.standardised else x
        features = self.features(seen, memory)
        return torch.cat([x, features], dim=1) if self.include_state else features

    def invert(self, z: Tensor, memory: Memory) -> Tensor:
        return (
            z[:, : len(memory.mean)] if self.include_state else z @ memory.readout + memory.offset
        )


@dataclass(frozen=True)
class Polynomial(Lift):
    """All monomials up to `degree`."""

    name = "polynomial"

    degree: int = 2

    def __post_init__(self) -> None:
        check_count("degree", self.degree)

    def prepare(self, x: Tensor) -> dict[str, Tensor]:
        return {"powers": exponents(x.shape[1], self.degree, lowest=1 + self.include_state)}

    def features(self, x: Tensor, memory: Memory) -> Tensor:
        return monomials(x, memory.powers)


@dataclass(frozen=True)
class Fourier(Lift):
    """Sines and cosines of the first `harmonics` of each channel, with `period` in its units."""

    name = "fourier"
    standardised = False

    harmonics: int = 3
    period: float = 2 * math.pi

    def __post_init__(self) -> None:
        check_count("harmonics", self.harmonics)
        check_positive("period", self.period)

    def features(self, x: Tensor, memory: Memory) -> Tensor:
        orders = torch.arange(1, self.harmonics + 1).to(x)
        angles = (x[..., None] * orders * (2 * math.pi / self.period)).flatten(1)
        return torch.cat([angles.sin(), angles.cos()], dim=1)


@dataclass(frozen=True)
class Radial(Lift):
    """Gaussian bumps on `count` well-spread states, with a `bandwidth` in deviations."""

    name = "radial"

    count: int = 30
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        check_count("count", self.count)

    def prepare(self, x: Tensor) -> dict[str, Tensor]:
        return {"centres": spread_rows(x, self.count), "width": x.new_tensor(typical_distance(x))}

    def features(self, x: Tensor, memory: Memory) -> Tensor:
        return kernels.Gaussian(self.bandwidth).matrix(x, memory.centres, float(memory.width))


@dataclass(frozen=True)
class Function(Lift):
    """Your own features: `function(x [N, F]) -> [N, K]`, in your units."""

    name = "function"
    standardised = False

    function: Callable[[Tensor], Tensor]

    def features(self, x: Tensor, memory: Memory) -> Tensor:
        features = call_in_either_precision(self.function, x)
        if not isinstance(features, Tensor) or features.dim() != 2 or len(features) != len(x):
            raise OptionError("A lift should return a tensor [N, K] for x [N, F].")
        return features.to(x)


@dataclass(frozen=True)
class DiffusionMap(Transform):
    """The leading nontrivial eigenfunctions of the diffusion on the data, which parametrise its
    manifold. The way back is a local average of the training states."""

    name = "diffusion"

    coordinates: int = 2
    bandwidth: float | None = None
    """In the user's units; by default a few times the spacing of the data."""

    def __post_init__(self) -> None:
        check_count("coordinates", self.coordinates)

    def fit(self, x: Tensor) -> dict[str, Tensor]:
        points = spread_rows(x, 1000)
        width = self.bandwidth or 3 * _spacing(points)
        kernel = kernels.DiffusionMap().against(points, points, width)(points)
        values, vectors = torch.linalg.eigh(kernel)
        chosen = slice(-1 - self.coordinates, -1)
        # The top eigenvector is √d; dividing by it turns the others into those of the walk.
        eigenfunctions = (vectors[:, chosen] / vectors[:, -1:]).flip(1)
        log_density = kernels.DiffusionMap().log_gaussian(points, points, width).logsumexp(dim=1)
        return {
            "points": points,
            "width": x.new_tensor([width, _spacing(eigenfunctions)]),
            "log_density": log_density,
            "eigenfunctions": eigenfunctions,
            "values": values[chosen].flip(0),
        }

    def apply(self, x: Tensor, memory: Memory) -> Tensor:
        near = kernels.DiffusionMap().log_gaussian(x, memory.points, float(memory.width[0]))
        return (near - memory.log_density).softmax(dim=1) @ memory.eigenfunctions / memory.values

    def invert(self, z: Tensor, memory: Memory) -> Tensor:
        near = kernels.DiffusionMap().log_gaussian(z, memory.eigenfunctions, float(memory.width[1]))
        return near.softmax(dim=1) @ memory.points


def _spacing(points: Tensor) -> float:
    distances = torch.cdist(points, points).fill_diagonal_(torch.inf).amin(dim=1)
    return max(float(distances.quantile(0.95)), 1e-12)


class Chain(nn.Module):
    """Transforms in turn, with what each remembers. It computes in float64."""

    def __init__(self, transforms: Sequence[Any]) -> None:
        super().__init__()
        self.transforms = tuple(map(Transform.of, transforms))
        if any(isinstance(transform, Delay) for transform in self.transforms[1:]):
            raise OptionError("Delay goes first among the transforms.")
        self.memories = nn.ModuleList(Fitted() for _ in self.transforms)

    @property
    def delay(self) -> int:
        return next((t.samples for t in self.transforms if isinstance(t, Delay)), 1)

    @torch.no_grad()
    def fit(self, x: Tensor) -> "Chain":
        x = x.double()
        for transform, memory in self._links():
            memory.store({key: value.to(x.device) for key, value in transform.fit(x).items()})
            x = transform.apply(x, memory)
        return self

    def forward(self, x: Tensor) -> Tensor:
        x = x.double()
        for transform, memory in self._links():
            x = transform.apply(x, memory)
        return x

    def inverse(self, z: Tensor) -> Tensor:
        z = z.double()
        for transform, memory in reversed(self._links()):
            z = transform.invert(z, memory)
        return z

    def _links(self) -> list[tuple[Transform, Memory]]:
        return list(zip(self.transforms, self.memories, strict=True))


@dataclass(frozen=True)
class Standardise(Transform):
    """Zero mean and unit deviation in each channel. A model ends its transforms with this."""

    name = "standardise"

    def fit(self, x: Tensor) -> dict[str, Tensor]:
        scale = Scale.fit(x)
        return {"mean": x.new_tensor(scale.shift), "deviation": x.new_tensor(scale.scale)}

    def apply(self, x: Tensor, memory: Memory) -> Tensor:
        return (x - memory.mean) / memory.deviation

    def invert(self, z: Tensor, memory: Memory) -> Tensor:
        return z * memory.deviation + memory.mean
