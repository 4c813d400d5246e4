"""The manifold on which data lies, as a polynomial patch around each point."""

import torch
from torch import Tensor

from graphdyn.errors import DataError
from graphdyn.nn.fitted import Fitted
from graphdyn.nn.monomials import exponents, monomials

_FLAT = 0.3
"""A direction with less than this part of the widest local spread is normal to the manifold."""


class Manifold(Fitted):
    def __init__(self) -> None:
        super().__init__()
        self.store({"points": torch.zeros(0, 0, dtype=torch.float64)})

    points: Tensor
    """[M, L]"""
    frames: Tensor
    """[M, L, d] from a local PCA, scaled so that a patch's coordinates reach one."""
    patches: Tensor
    """[M, K, L] the coefficients of the monomials of those coordinates."""
    powers: Tensor
    """[K, d]"""

    def fit(self, points: Tensor, dimension: int | None) -> None:
        points = points.unique(dim=0)
        dimension = dimension or local_dimension(points)
        powers = exponents(dimension, degree=4 if dimension == 1 else 3, lowest=0).to(points.device)
        if dimension > points.shape[1] or len(points) < 2 * len(powers):
            raise DataError(
                f"{len(points)} distinct states of {points.shape[1]} channels cannot describe a "
                f"manifold of dimension {dimension}."
            )
        offsets = _neighbours(points, len(powers) + 1 if dimension == 1 else 2 * len(powers))
        frames = _principal_axes(offsets)[1][:, :dimension].mT
        frames = frames / (offsets @ frames).abs().amax(dim=1, keepdim=True).clamp(min=1e-300)
        # Near points weigh most, so that a patch passes through them even on a tight bend.
        distance = offsets.norm(dim=2, keepdim=True)
        near = (distance / distance.amax(dim=1, keepdim=True) + 0.1) ** -3
        patches = torch.linalg.pinv(near * monomials(offsets @ frames, powers), rtol=1e-9) @ (
            near * offsets
        )
        self.store({"points": points, "frames": frames, "patches": patches, "powers": powers})

    def locate(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """An orthonormal tangent basis [N, L, d] at `x [N, L]`, and the way [N, L] back."""
        nearest = torch.cdist(x.detach().nan_to_num(), self.points).argmin(dim=1)
        offset, patch = x - self.points[nearest], self.patches[nearest]
        # A polynomial is only good where it was fitted.
        place = (offset[:, None] @ self.frames[nearest]).clamp(-1.5, 1.5)
        lower = self.powers - torch.eye(self.powers.shape[1]).to(self.powers)[:, None]
        slopes = self.powers.T * (place[..., None, :] ** lower.clamp(min=0)).prod(dim=-1)
        basis = torch.linalg.qr((slopes @ patch).mT).Q
        away = (monomials(place, self.powers) @ patch)[:, 0] - offset
        return basis, away - along(basis, away)


def along(basis: Tensor, vectors: Tensor) -> Tensor:
    """[N, L] the part of `vectors` in the span of `basis [N, L, d]`."""
    return (basis @ (basis.mT @ vectors[..., None]))[..., 0]


def _neighbours(points: Tensor, count: int) -> Tensor:
    nearest = torch.cdist(points, points).topk(min(count, len(points)), largest=False).indices
    return points[nearest] - points[:, None]


def _principal_axes(offsets: Tensor) -> tuple[Tensor, Tensor]:
    return torch.linalg.svd(offsets - offsets.mean(dim=1, keepdim=True), full_matrices=False)[1:]


def local_dimension(points: Tensor) -> int:
    """In how many directions the neighbours of a typical point spread."""
    spread = _principal_axes(_neighbours(points, max(12, len(points) // 50)))[0]
    return max(int((spread > _FLAT * spread[:, :1]).sum(dim=1).median()), 1)
