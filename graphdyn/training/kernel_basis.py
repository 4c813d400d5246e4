"""The Nyström basis in which kernel ridge regression becomes plain ridge regression."""

import torch
from scipy.linalg.lapack import dpstrf
from torch import Tensor
from torch_geometric.data import Data

from graphdyn.errors import DataError
from graphdyn.nn.kernel_expansion import KernelExpansion, KernelTerm
from graphdyn.nn.manifold import Manifold
from graphdyn.nn.sampling import thin, typical_distance
from graphdyn.training.closed_form import Steps

_ROUNDING = 2e-15
_DENSITY_POINTS = 1000


class Basis:
    """Centres for one kernel's terms, and features k(x, centres) C⁻ᵀ with K = C Cᵀ among them.

    The norm of weights on these features is the kernel's own norm. A pivoted Cholesky
    factorisation picks the centres, and stops when the other points add nothing: a smooth kernel
    needs few, and a singular kernel matrix does no harm. With every point a centre, the fit is
    exact kernel ridge regression.

    Args:
        columns: the channels of r that these terms give.
        points: a sample of each term's argument.
        spread: the bandwidth, in typical distances between those points.
    """

    def __init__(
        self,
        expansion: KernelExpansion,
        terms: list[KernelTerm],
        columns: slice,
        points: list[Tensor],
        spread: float,
        most: int,
    ) -> None:
        self.expansion, self.terms, self.columns = expansion, terms, columns
        self.factors: list[Tensor] = []
        self.outputs = terms[0].alpha.shape[1]
        for term, rows in zip(terms, points, strict=True):
            rows = rows if len(rows) else term.centres
            self._place(term, thin(rows, 2 * most), thin(rows, _DENSITY_POINTS), spread, most)
        self.size = sum(len(factor) for factor in self.factors)

    def _place(
        self, term: KernelTerm, rows: Tensor, data: Tensor, spread: float, most: int
    ) -> None:
        width = rows.new_tensor(spread * typical_distance(data))
        term.store({"centres": rows, "data": data, "width": width})
        chosen = self._choose(term.sections(rows), most)
        term.store({"centres": rows[chosen], "alpha": rows.new_zeros(len(chosen), self.outputs)})
        term.is_blank = True

    def _choose(self, gram: Tensor, most: int) -> Tensor:
        if not gram.isfinite().all() or not gram.diagonal().max() > 0:
            raise DataError("The kernel matrix is not finite and positive. Check its settings.")
        tolerance = _ROUNDING * float(gram.diagonal().max())
        factor, order, rank, _ = dpstrf(gram.cpu().numpy().T, tol=tolerance, lower=1)
        rank = min(rank, most)
        self.factors.append(torch.from_numpy(factor[:rank, :rank].copy()).tril().to(gram))
        return torch.from_numpy(order[:rank] - 1).to(gram.device, torch.long)

    def sections(self, steps: Steps) -> Tensor:
        """[R, M] the rows of the regression before C⁻ᵀ."""

        def at(s: Tensor, state: Data) -> Tensor:
            arguments = self.expansion.arguments(s, state)
            values = [term.sections(x) for term, x in zip(self.terms, arguments, strict=True)]
            return torch.cat(self.expansion.onto_nodes(values, state), dim=1)

        return steps.rows(at)

    def targets(self, steps: Steps) -> Tensor:
        """[R, outputs] what the present weights leave unexplained."""
        return steps.defects()[:, self.columns]

    def whiten(self, rows: Tensor) -> Tensor:
        parts = rows.split([len(factor) for factor in self.factors], dim=1)
        whitened = [
            torch.linalg.solve_triangular(factor.T, part, upper=True, left=False)
            for factor, part in zip(self.factors, parts, strict=True)
        ]
        return torch.cat(whitened, dim=1)

    def assign(self, weight: Tensor) -> None:
        parts = weight.split([len(factor) for factor in self.factors])
        for term, factor, part in zip(self.terms, self.factors, parts, strict=True):
            coefficients = torch.linalg.solve_triangular(factor.T, part, upper=True)
            term.alpha.data, term.is_blank = self._alpha(coefficients).contiguous(), False

    def _alpha(self, coefficients: Tensor) -> Tensor:
        return coefficients


class TangentBasis(Basis):
    """k(x, y) P(x) P(y) is the scalar kernel k(x, y) v·w on points with a tangent vector each."""

    @property
    def _manifold(self) -> Manifold:
        assert self.expansion.manifold is not None
        return self.expansion.manifold

    def _place(
        self, term: KernelTerm, rows: Tensor, data: Tensor, spread: float, most: int
    ) -> None:
        rows = thin(rows, 2 * most // self._manifold.frames.shape[2])
        tangents = self._tangents(rows)
        rows, directions = rows.repeat_interleave(tangents.shape[1], dim=0), tangents.flatten(0, 1)
        self._alignment = directions @ directions.T
        super()._place(term, rows, data, spread, most)
        self.directions, self.outputs = directions[self._chosen], 1

    def _choose(self, gram: Tensor, most: int) -> Tensor:
        self._chosen = super()._choose(gram * self._alignment, most)
        return self._chosen

    def _tangents(self, s: Tensor) -> Tensor:
        """[N, d, L]"""
        return self._manifold.locate(s[:, : self.expansion.latent].double())[0].mT

    def sections(self, steps: Steps) -> Tensor:
        alignment = self._tangents(steps.z[steps.usable]) @ self.directions.T
        return (super().sections(steps)[:, None] * alignment).flatten(0, 1)

    def targets(self, steps: Steps) -> Tensor:
        return (self._tangents(steps.z[steps.usable]) @ steps.defects()[..., None]).flatten(0, 1)

    def _alpha(self, coefficients: Tensor) -> Tensor:
        return coefficients * self.directions
