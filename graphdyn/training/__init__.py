"""Objectives, the stages that use them, and `fit`."""

from graphdyn.training.fitting import fit
from graphdyn.training.local_objectives import Derivative, OneStep, Weak
from graphdyn.training.objective import Objective
from graphdyn.training.report import Report
from graphdyn.training.rollout_objective import Rollout
from graphdyn.training.stage import Stage

__all__ = ["Derivative", "Objective", "OneStep", "Report", "Rollout", "Stage", "Weak", "fit"]
