"""The five-part model, its parts, and the families that choose them."""

from graphdyn.models.hamiltonian import DHNN, HNN
from graphdyn.models.km import KM
from graphdyn.models.ldm import LDM
from graphdyn.models.lfm import LFM
from graphdyn.models.model import FAMILIES, Model
from graphdyn.models.options import Options
from graphdyn.models.physics import PhysicsInfused
from graphdyn.models.sdm import SDM

__all__ = [
    "DHNN",
    "FAMILIES",
    "HNN",
    "KM",
    "LDM",
    "LFM",
    "SDM",
    "Model",
    "Options",
    "PhysicsInfused",
]
