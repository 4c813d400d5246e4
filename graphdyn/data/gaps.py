"""Finite stand-ins for missing observations."""

import torch
from torch import Tensor


def bridge_gaps(x: Tensor, t: Tensor) -> Tensor:
    """`x [N, T, F]` at times `t [N, T]` with a straight line across each gap, and level ends.

    A network needs a finite input wherever it starts. No loss counts these values as data.
    """
    observed = ~x.isnan()
    if observed.all():
        return x
    samples = x.shape[1]
    index = torch.arange(samples, device=x.device)[:, None].expand_as(x)
    before = index.where(observed, -1).cummax(dim=1).values
    after = index.where(observed, samples).flip(1).cummin(dim=1).values.flip(1)
    left = before.where(before >= 0, after).clamp(max=samples - 1)
    right = after.where(after < samples, left)
    known, times = x.nan_to_num(), t[..., None].expand_as(x)
    span = times.gather(1, right) - times.gather(1, left)
    weight = (times - times.gather(1, left)) / span.where(span > 0, torch.inf)
    return known.gather(1, left).lerp(known.gather(1, right), weight.to(x.dtype))
