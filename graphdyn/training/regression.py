"""Linear solvers for S Pᵀ ≈ Y. Each sees the small triangle of [S, Y], never the rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from graphdyn.choices import Choice
from graphdyn.nn.truncation import check_truncation, kept_rank
from graphdyn.options import check_positive

_ROUNDING = 1e-11


@dataclass(frozen=True)
class Problem:
    s: Tensor
    """[K, D], with the same inner products as the features' rows."""
    y: Tensor
    """[K, L] likewise."""
    rows: int
    constant: int
    """Which feature is the constant."""
    noise_ratio: float
    """The noise of a target over that of one of the first L features, which are the state."""


@dataclass(frozen=True)
class Regression(Choice, ABC, kind="regression"):
    @abstractmethod
    def solve(self, problem: Problem) -> Tensor:
        """Pᵀ [D, L]."""


def _shortest_solution(s: Tensor, y: Tensor) -> Tensor:
    return torch.linalg.pinv(s, rtol=_ROUNDING) @ y


@dataclass(frozen=True)
class LeastSquares(Regression):
    """Of all best solutions, the shortest, so that a singular system has a sound one."""

    name = "least_squares"

    def solve(self, problem: Problem) -> Tensor:
        return _shortest_solution(problem.s, problem.y)


@dataclass(frozen=True)
class Ridge(Regression):
    """Adds `strength` |P|² to the mean squared error."""

    name = "ridge"

    strength: float = 1e-6

    def __post_init__(self) -> None:
        check_positive("strength", self.strength)

    def solve(self, problem: Problem) -> Tensor:
        u, values, vh = torch.linalg.svd(problem.s, full_matrices=False)
        return vh.T * (values / (values**2 + self.strength * problem.rows)) @ u.T @ problem.y


@dataclass(frozen=True)
class TruncatedSVD(Regression):
    """Keeps `rank` directions of the features, a share `energy`, or those above the noise."""

    name = "truncated_svd"

    rank: int | None = None
    energy: float | None = None

    def __post_init__(self) -> None:
        check_truncation(self.rank, self.energy)

    def solve(self, problem: Problem) -> Tensor:
        # The constant is no direction of the data, and is fitted beside those that are kept.
        s, y, constant = problem.s, problem.y, problem.s[:, problem.constant, None]
        centred = s - constant @ _shortest_solution(constant, s)
        _, values, vh = torch.linalg.svd(centred, full_matrices=False)
        kept = vh[: kept_rank(values[:-1], problem.rows, self.rank, self.energy)].T
        basis = torch.cat([kept, torch.eye(len(vh)).to(s)[:, problem.constant, None]], dim=1)
        return basis @ _shortest_solution(s @ basis, y)


@dataclass(frozen=True)
class TotalLeastSquares(Regression):
    """Allows for noise in the state before the step too, which biases least squares to damping."""

    name = "total_least_squares"

    def solve(self, problem: Problem) -> Tensor:
        latent = problem.y.shape[1]
        noisy, exact = problem.s[:, :latent], problem.s[:, latent:]
        both = torch.cat([noisy, problem.y / problem.noise_ratio], dim=1)
        rest = both - exact @ _shortest_solution(exact, both)
        null = torch.linalg.svd(rest, full_matrices=False).Vh[latent:].T
        of_state = -null[:latent] @ torch.linalg.pinv(null[latent:]) * problem.noise_ratio
        return torch.cat([of_state, _shortest_solution(exact, problem.y - noisy @ of_state)])


def limit_rank(problem: Problem, solution: Tensor, rank: int) -> Tensor:
    """The solution of that rank whose fitted values are nearest."""
    kept = torch.linalg.svd(problem.s @ solution, full_matrices=False).Vh[:rank]
    return solution @ kept.T @ kept
