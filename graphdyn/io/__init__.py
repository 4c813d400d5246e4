"""Data files and checkpoints, in and out."""

from graphdyn.io.checkpoint import load_model
from graphdyn.io.reading import contents, load
from graphdyn.io.writing import save

__all__ = ["contents", "load", "load_model", "save"]
