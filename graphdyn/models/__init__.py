"""The five-part model, its parts, and the families that choose them."""

from graphdyn.models.ldm import LDM
from graphdyn.models.model import FAMILIES, Model
from graphdyn.models.options import Options

__all__ = ["FAMILIES", "LDM", "Model", "Options"]
