"""Representative rows of a large set, chosen without randomness."""

import torch
from torch import Tensor


def thin(rows: Tensor, most: int) -> Tensor:
    """At most `most` rows. The golden ratio keeps the choice from locking on to a period."""
    if len(rows) <= most:
        return rows
    counter = torch.arange(most, dtype=torch.float64, device=rows.device)
    return rows[((counter + counter * 0.6180339887498949 % 1) * (len(rows) / most)).long()]


def spread_rows(rows: Tensor, count: int) -> Tensor:
    """Up to `count` distinct rows, each as far as possible from those before it."""
    rows = thin(rows, max(20 * count, 2000))
    chosen, distance = [0], (rows - rows[0]).norm(dim=1)
    while len(chosen) < count and distance.max() > 0:
        chosen.append(int(distance.argmax()))
        distance = distance.minimum((rows - rows[chosen[-1]]).norm(dim=1))
    return rows[chosen]


def typical_distance(rows: Tensor) -> float:
    """The root mean square distance of the rows from their mean; one if there is none."""
    return float((rows - rows.mean(dim=0)).square().sum(dim=1).mean().sqrt().nan_to_num()) or 1.0
