"""The exact step of a field that is affine in the state."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from graphdyn.integrate.solver import Field, Solver
from graphdyn.integrate.timeline import Interval

_MOST_TERMS, _MOST_PIECES = 30, 1024
_LARGEST_DENSE = 2**20


@dataclass(frozen=True)
class Exponential(Solver):
    """Solves z' = M z + g(t) to rounding, where g follows the held or polynomial inputs.

    If the field has a `shared_matrix()` that every node follows on its own, one small matrix
    exponential serves each distinct step. Otherwise M may couple nodes or depend on held inputs,
    and its exponential is applied as a series, so M is never formed.
    """

    name = "exponential"

    def advance(self, field: Field, z: Tensor, interval: Interval) -> Tensor:
        rate, forcing = field(z, interval.start), _forcing_curve(field, z, interval)
        matrix = getattr(field, "shared_matrix", lambda: None)()
        if matrix is not None:
            steps, which = interval.dt[:, 0].unique(return_inverse=True)
            size = len(matrix) * (len(forcing) + 2)
            if max(len(steps) * size**2, len(z) * len(matrix) * size) <= _LARGEST_DENSE:
                return z + interval.dt * _dense(matrix, steps, which, [rate, *forcing])
        rest = field(torch.zeros_like(z), interval.start)

        def linear(v: Tensor) -> Tensor:
            return field(v, interval.start) - rest

        return _series(linear, z, interval.dt, [rest, *forcing])


def _forcing_curve(field: Field, z: Tensor, interval: Interval) -> list[Tensor]:
    """The coefficients of θ, θ², … in the forcing, as θ crosses the interval."""
    if interval.u_curve is None:
        return []
    degree = interval.u_curve.shape[1]
    powers = torch.arange(degree + 1, device=z.device)
    rates = torch.stack([field(z, interval.at(k / degree)) for k in range(degree + 1)])
    vandermonde = (powers.to(z.dtype)[:, None] / degree) ** powers
    return list(torch.tensordot(torch.linalg.inv(vandermonde)[1:], rates, dims=1))


def _dense(matrix: Tensor, steps: Tensor, which: Tensor, terms: list[Tensor]) -> Tensor:
    """Σ k! φ_{k+1}(M h) terms[k]. The φ functions are the top row of one block exponential."""
    width, size = len(matrix), len(matrix) * (len(terms) + 1)
    shift = torch.diag(matrix.new_ones(size - width), width)
    block = shift + torch.nn.functional.pad(steps[:, None, None] * matrix, (0, size - width) * 2)
    phi = torch.linalg.matrix_exp(block)[:, :width, width:]
    weighted = torch.cat([math.factorial(k) * term for k, term in enumerate(terms)], dim=1)
    return weighted @ phi[0].T if len(steps) == 1 else (phi[which] @ weighted[..., None])[..., 0]


def _series(
    linear: Callable[[Tensor], Tensor], z: Tensor, dt: Tensor, forcing: list[Tensor]
) -> Tensor:
    """Taylor series over 1, 2, 4, … equal pieces, as few as let each converge."""
    pieces = 1
    while pieces <= _MOST_PIECES:
        state: Tensor | None = z
        for piece in range(pieces):
            if state is not None:
                state = _taylor(linear, state, dt / pieces, _shifted(forcing, piece, pieces))
        if state is not None:
            return state
        pieces *= 2
    return torch.full_like(z, torch.nan)


def _shifted(curve: list[Tensor], piece: int, pieces: int) -> list[Tensor]:
    """The same polynomial in the fraction of one piece."""
    return [
        sum(
            (
                math.comb(j, k) * piece ** (j - k) / pieces**j * curve[j]
                for j in range(k, len(curve))
            ),
            torch.zeros_like(curve[0]),
        )
        for k in range(len(curve))
    ]


def _taylor(
    linear: Callable[[Tensor], Tensor], z: Tensor, h: Tensor, forcing: list[Tensor]
) -> Tensor | None:
    term, total = z, z
    scale = 1 + z.detach().abs().amax(dim=1, keepdim=True)
    for k in range(_MOST_TERMS):
        term = h / (k + 1) * (linear(term) + (forcing[k] if k < len(forcing) else 0))
        total = total + term
        # Nodes that have already blown up hold NaN, and do not keep the others waiting.
        size = float((term.detach().abs() / scale).nan_to_num(0.0, 0.0).max())
        if size < torch.finfo(z.dtype).eps and k + 1 >= len(forcing):
            return total
        if k > 3 and size > 30:
            break  # Terms this large would cancel, and take the last digits with them.
    return None
