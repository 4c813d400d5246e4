"""How many singular values to keep."""

from torch import Tensor

from graphdyn.errors import OptionError
from graphdyn.options import check_count

_ROUNDING, _FEWEST_FOR_NOISE = 1e-12, 8


def check_truncation(rank: int | None, energy: float | None) -> None:
    if rank is not None:
        check_count("rank", rank)
    if energy is not None and (rank is not None or not 0 < energy <= 1):
        raise OptionError(f"Give a rank, or an energy between 0 and 1; got {rank} and {energy}.")


def kept_rank(values: Tensor, rows: int, rank: int | None, energy: float | None) -> int:
    """By `rank`, by a share `energy` of the squares, or by Gavish and Donoho's optimal threshold.

    That threshold takes the median value for noise, which needs many channels and few modes.
    Failing that, all are kept.
    """
    nonzero = max(int((values > _ROUNDING * values[0]).sum()), 1)
    if rank is None and energy is not None:
        shares = values.square().cumsum(0) / values.square().sum()
        rank = int((shares < energy - _ROUNDING).sum()) + 1
    if rank is None and len(values) >= _FEWEST_FOR_NOISE:
        aspect = min(len(values) / rows, 1.0)
        factor = 0.56 * aspect**3 - 0.95 * aspect**2 + 1.82 * aspect + 1.43
        rank = int((values > factor * values.median()).sum())
        is_noise = values[rank:].square().sum() < 0.25 * values.square().sum()
        rank = rank if is_noise else None
    return min(rank or nonzero, nonzero)
