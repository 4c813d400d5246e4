"""The processor r = P s, on one node and on graphs."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from graphdyn.nn.context import Context
from graphdyn.nn.scatter import gather, scatter_sum

_UNLIKELY = 1e-4


class LinearOperator(nn.Module):
    """r_i = P [s_i, 1, Σ_j w_ji (z_j − z_i), Σ_j w_ji z_i, Σ_j w_ji] ⊗ [1, constants_i].

    w runs over 1 and each edge attribute, and the constants are node attributes and parameters.
    So diffusion and spring networks are exact, whatever their weights and masses.

    Args:
        edge_dim: the number of edge attributes; None leaves the sums out.
        rank: limits the rank of P, which is then held as two factors.
    """

    def __init__(
        self, features: int, latent: int, constants: Context, edge_dim: int | None, rank: int | None
    ) -> None:
        super().__init__()
        self.features, self.latent = features, latent
        self.constants, self.edge_dim = constants, edge_dim
        # Where the data cannot tell columns apart, as when all nodes have one degree, these
        # weights break the tie in favour of differences and of the edges' own attributes.
        preference = [1.0] * (features + 1)
        if edge_dim is not None:
            per_weight = [1.0] * latent + [_UNLIKELY] * (latent + 1)
            plain = [(_UNLIKELY**0.5 if edge_dim else 1.0) * weight for weight in per_weight]
            preference += plain + per_weight * edge_dim
        self.preference = preference + [_UNLIKELY**0.5 * p for p in preference] * constants.channels
        shapes = [(latent, len(self.preference))]
        if rank is not None and rank < min(shapes[0]):
            shapes = [(latent, rank), (rank, len(self.preference))]
        self.factors = nn.ParameterList(torch.zeros(shape) for shape in shapes)
        if len(shapes) == 2:
            nn.init.orthogonal_(self.factors[0])

    @property
    def weight(self) -> Tensor:
        """P [L, D]."""
        return self.factors[0] if len(self.factors) == 1 else self.factors[0] @ self.factors[1]

    @property
    def rank(self) -> int:
        return min(self.factors[0].shape)

    @property
    def is_nodewise(self) -> bool:
        """Whether all nodes follow one matrix, each on its own."""
        return self.edge_dim is None and not self.constants.channels

    def design(self, s: Tensor, state: Data) -> Tensor:
        """[N, D] what P multiplies."""
        columns = [s, torch.ones_like(s[:, :1])]
        if self.edge_dim is not None:
            (source, target), z = state.edge_index, s[:, : self.latent]
            own = gather(z, target)
            ones = torch.ones_like(own[:, :1])
            messages = torch.cat([gather(z, source) - own, own, ones], dim=1)
            if self.edge_dim:
                messages = outer(torch.cat([ones, state.edge_attr], dim=1), messages)
            columns.append(scatter_sum(messages, target, len(s)))
        rows = torch.cat(columns, dim=1)
        return outer(self.constants(columns[1], state), rows) if self.constants.channels else rows

    def forward(self, s: Tensor, state: Data) -> Tensor:
        return self.design(s, state) @ self.weight.T

    @torch.no_grad()
    def assign(self, weight: Tensor) -> None:
        """Set P, which must not exceed the rank."""
        if len(self.factors) == 1:
            self.factors[0].copy_(weight)
        else:
            left = torch.linalg.svd(weight, full_matrices=False).U[:, : self.rank]
            self.factors[0].copy_(left)
            self.factors[1].copy_(left.T @ weight)


def outer(first: Tensor, second: Tensor) -> Tensor:
    """[N, A·B] every product of a channel of `first [N, A]` with one of `second [N, B]`."""
    return (first[:, :, None] * second[:, None]).flatten(1)
