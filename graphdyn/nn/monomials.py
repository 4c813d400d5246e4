"""Products of powers of the channels."""

import math
from itertools import combinations_with_replacement

import torch
from torch import Tensor

from graphdyn.errors import OptionError

_MOST_MONOMIALS = 5000


def exponents(channels: int, degree: int, lowest: int = 1) -> Tensor:
    """[K, channels] the powers in each monomial, by rising degree."""
    if (count := math.comb(channels + degree, degree)) > _MOST_MONOMIALS:
        raise OptionError(
            f"{channels} channels have {count} monomials up to degree {degree}, and the limit is "
            f"{_MOST_MONOMIALS}. Lower the degree, or reduce the channels with POD first."
        )
    products = [
        product
        for order in range(lowest, degree + 1)
        for product in combinations_with_replacement(range(channels), order)
    ]
    powers = [[product.count(channel) for channel in range(channels)] for product in products]
    return torch.tensor(powers, dtype=torch.long).reshape(-1, channels)


def monomials(x: Tensor, powers: Tensor) -> Tensor:
    """[..., K] from `x [..., channels]`."""
    result = x.new_ones(*x.shape[:-1], len(powers))
    table = x[..., None] ** torch.arange(int(powers.max()) + 1 if len(powers) else 1).to(powers)
    for channel in range(x.shape[-1]):
        result = result * table[..., channel, :][..., powers[:, channel]]
    return result
