"""Scores, linearisations, spectra and plots of trained models."""

from graphdyn.analysis.linearisation import Linearisation, linearise
from graphdyn.analysis.metrics import Evaluation, Scores, evaluate, nrmse, rmse
from graphdyn.analysis.plots import plot_forecast, plot_training
from graphdyn.analysis.residuals import Snapshots
from graphdyn.analysis.spectra import Spectrum, spectrum
from graphdyn.analysis.spectral_plots import (
    plot_measure,
    plot_modes,
    plot_pseudospectrum,
    plot_spectrum,
)

__all__ = [
    "Evaluation",
    "Linearisation",
    "Scores",
    "Snapshots",
    "Spectrum",
    "evaluate",
    "linearise",
    "nrmse",
    "plot_forecast",
    "plot_measure",
    "plot_modes",
    "plot_pseudospectrum",
    "plot_spectrum",
    "plot_training",
    "rmse",
    "spectrum",
]
