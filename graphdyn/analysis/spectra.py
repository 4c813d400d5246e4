"""Eigenvalues, modes and eigenfunctions of a model's linear dynamics."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import scipy.linalg
from torch_geometric.data import Data

from graphdyn.analysis.linearisation import Linearisation, linearise
from graphdyn.analysis.residuals import Snapshots, deviations
from graphdyn.data import Trajectory
from graphdyn.data.batching import Runs
from graphdyn.models import Model


@dataclass(frozen=True)
class Spectrum:
    """K modes, from the slowest to decay to the fastest. Both members of a pair are listed.

    Attributes:
        eigenvalues: [K] continuous-time, per unit of t, also for a discrete model.
        modes: [K, N, F] the shape of each in the user's units, with norm one.
        left: [N·L, K] each column takes a latent deviation to the mode's amplitude.
        residuals: [K] the residual-DMD scores, once `scored`.
    """

    eigenvalues: np.ndarray
    modes: np.ndarray
    left: np.ndarray = field(repr=False)
    model: Model = field(repr=False)
    linearisation: Linearisation = field(repr=False)
    residuals: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.eigenvalues)

    @property
    def frequencies(self) -> np.ndarray:
        """In cycles per unit of t."""
        return np.abs(self.eigenvalues.imag) / (2 * np.pi)

    @property
    def growth_rates(self) -> np.ndarray:
        """Per unit of t; negative for a mode that decays."""
        return self.eigenvalues.real

    @property
    def damping_ratios(self) -> np.ndarray:
        return -np.cos(np.angle(self.eigenvalues)) * (self.eigenvalues != 0)

    @property
    def multipliers(self) -> np.ndarray:
        """The eigenvalues over one time step of the training data."""
        step = self.model.schema.step
        return np.exp(self.growth_rates * step) * np.exp(1j * self.eigenvalues.imag * step)

    @property
    def is_stable(self) -> bool:
        """Whether no mode grows, beyond rounding."""
        return bool((np.abs(self.multipliers) <= 1 + 1e-9).all())

    def eigenfunctions(self, run: Trajectory) -> np.ndarray:
        """[T − history + 1, K] each mode's amplitude: x − x* ≈ Σ amplitude · mode."""
        return deviations(self.model, self.linearisation, run) @ self.left

    def snapshots(self, runs: Runs) -> Snapshots:
        """Pairs of successive states, from which residuals, pseudospectra and measures follow."""
        return Snapshots.of(self.model, self.linearisation, runs)

    def scored(self, runs: Runs) -> Self:
        """With `residuals`: how far from an eigenfunction each mode is on these runs."""
        return replace(self, residuals=self.snapshots(runs).residuals(self.eigenvalues, self.left))

    def filtered(self, runs: Runs, tolerance: float) -> Self:
        """The modes whose residual on these runs is at most `tolerance`."""
        residuals = self.snapshots(runs).residuals(self.eigenvalues, self.left)
        kept = residuals <= tolerance
        return replace(
            self,
            eigenvalues=self.eigenvalues[kept],
            modes=self.modes[kept],
            left=self.left[:, kept],
            residuals=residuals[kept],
        )

    def __str__(self) -> str:
        columns = {
            "frequency": self.frequencies,
            "damping": self.damping_ratios,
            "growth rate": self.growth_rates,
        } | ({} if self.residuals is None else {"residual": self.residuals})
        rows = [
            "".join(f"{values[k]:>13.5g}" for values in columns.values())
            for k in np.flatnonzero(self.eigenvalues.imag >= 0)
        ]
        return "\n".join(["".join(f"{title:>13}" for title in columns), *rows])


def spectrum(model: Model, about: Data | None = None) -> Spectrum:
    """The spectrum of an LFM's operator, or of any model's linearisation.

    Args:
        about: a state or a run, as for `linearise`. On a graph it also gives the edges; without
            it the spectrum is that of one lone node.
    """
    linear = linearise(model, about)
    values, right = scipy.linalg.eig(linear.A)
    if linear.step is not None:
        with np.errstate(divide="ignore"):
            values = np.log(np.abs(values)) / linear.step + 1j * np.angle(values) / linear.step
    shapes = linear.C @ right
    sizes = np.linalg.norm(shapes, axis=0)
    # A mode that x does not show keeps its latent norm.
    sizes = np.where(sizes > 1e-12 * sizes.max(), sizes, 1.0)
    order = np.lexsort((-values.imag, -values.real))
    modes = (shapes / sizes).T.reshape(len(values), len(linear.point.x), -1)
    left = np.linalg.pinv(right).T * sizes
    return Spectrum(values[order], modes[order], left[:, order], model, linear)
