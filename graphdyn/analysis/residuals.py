"""Residual DMD: what the data itself says about eigenvalues, whatever the model claims."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import torch
from numpy.typing import ArrayLike

from graphdyn.analysis.linearisation import Linearisation
from graphdyn.data import Trajectory, as_runs
from graphdyn.data.batching import Runs
from graphdyn.data.folding import fold
from graphdyn.errors import DataError
from graphdyn.models import Model
from graphdyn.models.prediction import evaluating

_ROUNDING = 1e-10


def deviations(model: Model, linear: Linearisation, run: Trajectory) -> np.ndarray:
    """[T − history + 1, N·L] the latent states less the linearisation's equilibrium."""
    if len(run.x) != len(linear.point.x):
        raise DataError(
            f"The spectrum is for {len(linear.point.x)} node(s), but the run has {len(run.x)}. "
            "Take it about this graph: spectrum(model, about=run)."
        )
    prepared = model.prepare(model.conform(run))
    with evaluating(model):
        z = model.latents(model.timeline(prepared)) - linear.point.x[:, None]
    whole = prepared.observed.all(dim=2).all(dim=0).unfold(0, model.history, 1).all(dim=1)
    rows = z.transpose(0, 1).flatten(1).where(whole[:, None], torch.nan).double().cpu().numpy()
    change = linear.A - np.eye(len(linear.A)) * (linear.step is not None)
    return rows * linear.units + np.linalg.pinv(change, rcond=_ROUNDING) @ linear.drift


def _forced_part(model: Model, linear: Linearisation, run: Trajectory) -> np.ndarray:
    """[T − history, N·L] how far each step ends from where the point's own inputs would lead."""
    ends, run = [], model.conform(run)
    for u in (run.u, linear.point.u[:, None].expand_as(run.u)):
        timeline = model.timeline(model.prepare(run.replace(u=u)))
        with evaluating(model):
            z, interval = model.latents(timeline)[:, :-1], timeline.intervals(model.history - 1)
            ends.append(model.solver.advance(model.parts, fold(z), interval))
    return (ends[0] - ends[1]).reshape(-1, len(linear.A)).double().cpu().numpy() * linear.units


@dataclass(frozen=True)
class Snapshots:
    """Latent deviations `before` and `after` [M, D] each step, less what the inputs caused."""

    before: np.ndarray
    after: np.ndarray
    steps: np.ndarray
    """[M] the length of each step."""
    observe: np.ndarray
    """[N·F, D] takes a deviation to that of x."""

    @classmethod
    def of(cls, model: Model, linear: Linearisation, runs: Runs) -> Self:
        parts = []
        for run in (run for run in as_runs(runs) if run.num_samples > model.history):
            z = deviations(model, linear, run)
            forced = 0 if run.u is None else _forced_part(model, linear, run)
            steps = run.t.diff()[model.history - 1 :].cpu().numpy()
            parts.append(np.column_stack([z[:-1], z[1:] - forced, steps]))
        rows = np.concatenate(parts or [np.empty((0, 1))])
        rows = rows[~np.isnan(rows).any(axis=1)]
        if len(rows) == 0:
            raise DataError("The runs hold no two successive samples without gaps.")
        before, after = np.split(rows[:, :-1], 2, axis=1)
        return cls(before, after, rows[:, -1], linear.C)

    def residuals(self, eigenvalues: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """|Bg − λAg| / |Ag| for each column g, with λ the eigenvalue's factor over each step."""
        factors = np.exp(np.outer(self.steps, eigenvalues.real))
        factors = factors * np.exp(1j * np.outer(self.steps, eigenvalues.imag))
        start = self.before @ vectors
        misses = np.linalg.norm(self.after @ vectors - factors * start, axis=0)
        return misses / np.maximum(np.linalg.norm(start, axis=0), 1e-300)

    def pseudospectrum(self, multipliers: ArrayLike) -> np.ndarray:
        """The least residual that any observable has at each of these complex numbers."""
        basis, mapped, _ = self._orthonormal()
        # [Q, B'] = Q̃ R, so that each residual needs only the small triangle.
        triangle = np.linalg.qr(np.hstack([basis, mapped]), mode="r")
        first, second = np.split(triangle, 2, axis=1)
        points = np.asarray(multipliers, dtype=complex)
        least = [scipy.linalg.svdvals(second - point * first)[-1] for point in points.flat]
        return np.reshape(least, points.shape)

    def measure(self, frequencies: ArrayLike, channel: int = 0, width: float = 0.0) -> np.ndarray:
        """The spectral measure of a channel of x, as power per unit of frequency.

        It is smoothed by a Poisson kernel of half-width `width`, and its integral from zero to
        half the sampling rate is the channel's mean square about the equilibrium.

        Args:
            channel: counts over the nodes one after another.
            width: in cycles per unit of t; by default a hundredth of the sampling rate.
        """
        (basis, mapped, coordinates), step = self._orthonormal(), self.steps.mean()
        observable = coordinates @ self.observe[channel] / np.sqrt(len(basis))
        radius = np.exp(-2 * np.pi * (width * step or 0.01))
        operator, unitary = scipy.linalg.schur(basis.T @ mapped, output="complex")
        g, identity = unitary.conj().T @ observable, np.eye(len(operator))
        turns = np.exp(-2j * np.pi * step * np.asarray(frequencies, dtype=float))
        sums = [
            g.conj() @ scipy.linalg.solve_triangular(identity - radius * turn * operator, g)
            for turn in turns.flat
        ]
        return 2 * step * (2 * np.reshape(sums, turns.shape).real - observable @ observable)

    def _orthonormal(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A basis of observables that is orthonormal on the data, its image, and coordinates."""
        if np.ptp(self.steps) > 0.2 * self.steps.mean():
            raise DataError(
                "Pseudospectra and measures belong to one time step; these runs have many."
            )
        basis, values, vh = np.linalg.svd(self.before, full_matrices=False)
        kept = values > _ROUNDING * values[0]
        return basis[:, kept], self.after @ vh[kept].T / values[kept], values[kept, None] * vh[kept]
