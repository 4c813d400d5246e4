"""Scores and plots of trained models."""

from graphdyn.analysis.metrics import Evaluation, Scores, evaluate, nrmse, rmse
from graphdyn.analysis.plots import plot_forecast, plot_training

__all__ = ["Evaluation", "Scores", "evaluate", "nrmse", "plot_forecast", "plot_training", "rmse"]
