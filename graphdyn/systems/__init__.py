"""Simulators, with seeded sampling of graphs, initial states, parameters, inputs and noise."""

from graphdyn.systems.catalogue import SYSTEMS, by_name
from graphdyn.systems.duffing import duffing, xy
from graphdyn.systems.grids import grid_samples
from graphdyn.systems.sampling import Normal, RandomGraphs, Uniform
from graphdyn.systems.signals import SIGNALS, Chirp, Multisine, Random, Steps
from graphdyn.systems.system import System

__all__ = [
    "SIGNALS",
    "SYSTEMS",
    "Chirp",
    "Multisine",
    "Normal",
    "Random",
    "RandomGraphs",
    "Steps",
    "System",
    "Uniform",
    "by_name",
    "duffing",
    "grid_samples",
    "xy",
]
