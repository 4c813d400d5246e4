"""The parts that have no weights."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data


class Identity(nn.Module):
    """The encoder and decoder of a model without an autoencoder, and the feature s = z."""

    def forward(self, z: Tensor, state: Data) -> Tensor:
        return z


class Direct(nn.Module):
    """The composer z' = r."""

    def forward(self, z: Tensor, r: Tensor, state: Data) -> Tensor:
        return r


class Skip(nn.Module):
    """The composer z' = z + gain · r. With the scaled time step as gain, r is near one."""

    def __init__(self, gain: float = 1.0) -> None:
        super().__init__()
        self.gain = gain

    def forward(self, z: Tensor, r: Tensor, state: Data) -> Tensor:
        return torch.add(z, r, alpha=self.gain)
