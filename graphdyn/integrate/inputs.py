"""What an input does between its samples."""

import torch
from torch import Tensor

from graphdyn.options import check_choice

INTERPOLATIONS = {"hold": 0, "linear": 1, "cubic": 3}
"""The degree of the polynomial on each interval."""


def input_curve(u: Tensor, t: Tensor, batch: Tensor, interpolation: str) -> Tensor | None:
    """Coefficients c [N, T, K, U] with u(θ) = u[k] + c₁θ + … + c_K θᴷ as θ crosses interval k.

    The polynomial passes through the K + 1 nearest samples of the same run, so the cubic is
    accurate to fourth order on any grid. A held input has no coefficients.

    Args:
        u: [N, T, U] samples.
        t: [B, T] time stamps; padding repeats the last one.
        batch: [N] the graph of each node.
    """
    check_choice("interpolation", interpolation, INTERPOLATIONS)
    degree = INTERPOLATIONS[interpolation]
    if degree == 0:
        return None
    last = (t.diff() > 0).sum(dim=1)[:, None, None]
    own = torch.arange(t.shape[1], device=t.device)[:, None]
    power = torch.arange(1, degree + 1, device=t.device)
    first = (own - degree // 2).minimum(last - degree).clamp(min=0)
    others = first + power - 1
    others = others + (others >= own)
    # A short run has fewer neighbours than the degree asks for: their rows become identity rows.
    usable = (others <= last) & (own < last)
    others = others.minimum(last)
    step = t.diff(append=t[:, -1:])[..., None]
    position = (t.gather(1, others.flatten(1)).view_as(others) - t[..., None]) / step
    vandermonde = (position[..., None] ** power).where(
        usable[..., None] & usable[..., None, :], torch.eye(degree, device=t.device)
    )
    weights = (torch.linalg.inv(vandermonde) * usable[..., None, :]).to(u.dtype)
    node = torch.arange(len(u), device=u.device)[:, None, None]
    return weights[batch] @ (u[node, others[batch]] - u[:, :, None])
